"""Scores as a table, summary.json and scores.csv."""

import csv
import json
from collections.abc import Mapping
from pathlib import Path

from jaxsal.evaluation.scoring import Scores
from jaxsal.io.files import atomic

_HEADINGS = {"cc": "CC", "kld": "KLD", "sim": "SIM", "nss": "NSS", "threshold_auc": "threshold AUC"}


def table(scores: Scores) -> str:
    """The means, in Markdown."""
    means, columns = scores.means(), _columns(scores)
    rows = [["", *(_HEADINGS[name] for name in columns)]]
    rows += [[output, *(f"{row[name]:.3f}" for name in columns)] for output, row in means.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def write_report(scores: Scores, about: Mapping[str, object], folder: Path) -> None:
    means, columns = scores.means(), _columns(scores)
    counts = {"images": len(scores.images), "skipped": scores.skipped}
    summary = {"mean": next(iter(means.values())), **means, **counts, **about}
    with atomic(folder / "summary.json") as scratch:
        scratch.write_text(json.dumps(summary, indent=1) + "\n", "utf-8")

    # One row an image: the final output's scores, then the others' as `<output>_<metric>`.
    prefixes = ["", *(f"{output}_" for output in list(means)[1:])]
    with atomic(folder / "scores.csv") as scratch, scratch.open("w", -1, "utf-8", newline="") as f:
        writer = csv.writer(f)
        writer.writerow(["image", *(prefix + name for prefix in prefixes for name in columns)])
        for image in scores.images:
            rows = [images[image] for images in scores.values.values()]
            cells = [f"{row[n]:.6f}" if n in row else "" for row in rows for n in columns]
            writer.writerow([_as_text(image), *cells])


def _columns(scores: Scores) -> list[str]:
    return [name for name in _HEADINGS if name in next(iter(scores.means().values()))]


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a file name as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
