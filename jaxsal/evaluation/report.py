"""Scores as a table, summary.json, scores.csv and report.html."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxsal.evaluation.scoring import METRICS, Scores, Shown
from jaxsal.evaluation.statistics import Table, differences, estimates
from jaxsal.io.pages import data_uri, write_page
from jaxsal.io.pictures import overlay
from jaxsal.io.tables import csv_writer, markdown, write_json

# Keys of summary.json, which no model may be named.
RESERVED = {
    *(
        "mean",
        "intervals",
        "differences",
        "images",
        "skipped",
        "without_fixations",
        "dropped_points",
    ),
    *("model", "data", "split", "projection", "sigma", "protocol", "target", "composed"),
    *("centre_prior", "equator_prior", "observers"),
}


def write_report(
    scores: Scores, about: Mapping[str, object], notes: Sequence[str], folder: Path
) -> str:
    """Write the three files, and return the tables in Markdown."""
    table, paired, columns = estimates(scores), differences(scores), scores.columns
    means = {output: {name: e.mean for name, e in row.items()} for output, row in table.items()}
    summary = {
        "mean": means[scores.models[0]],
        **means,
        "intervals": {o: {name: e[1:] for name, e in row.items()} for o, row in table.items()},
        "differences": {
            p: {name: e._asdict() for name, e in row.items()} for p, row in paired.items()
        },
        "images": len(scores.images),
        "skipped": scores.skipped,
        "without_fixations": scores.without_fixations,
        **about,
    }
    write_json(folder / "summary.json", summary)

    # One row an image: the final output's scores, then the others' as `<output>_<metric>`.
    prefixes = ["", *(f"{output}_" for output in list(means)[1:])]
    cells = np.hstack([values[:, list(columns.values())] for values in scores.values.values()])
    with csv_writer(folder / "scores.csv") as write:
        write(["image", *(prefix + name for prefix in prefixes for name in columns)])
        for image, row in zip(scores.images, cells.round(6), strict=True):
            write([image, *row])

    worst = [shown for shown in scores.worst if shown.cc < scores.best[-1].cc]
    write_page(
        folder / "report.html",
        "report.html",
        about=about,
        notes=notes,
        headings={name: METRICS[name] for name in columns},
        tables={"Means": table, "Paired differences": paired},
        galleries={"Best": list(map(_figure, scores.best)), "Worst": list(map(_figure, worst))},
        model=scores.models[0],
    )
    return _text(table, columns, "{0:.3f}") + (
        "\n\n" + _text(paired, columns, "{0:+.3f} [{1:+.3f}, {2:+.3f}]") if paired else ""
    )


def _text(table: Table, columns: Mapping[str, int], form: str) -> str:
    rows = [
        [name, *(form.format(*row[c]) if c in row else "" for c in columns)]
        for name, row in table.items()
    ]
    return markdown([["", *(METRICS[name] for name in columns)], *rows])


def _figure(shown: Shown) -> dict[str, object]:
    image = shown.example.pixels((shown.truth.shape[0], shown.truth.shape[1]))
    pictures = {
        "image": image,
        "truth": overlay(image, shown.truth),
        "prediction": overlay(image, shown.prediction),
    }
    return {
        "name": shown.example.name,
        "cc": shown.cc,
        "pictures": {k: data_uri(p) for k, p in pictures.items()},
    }
