"""Writing tables: CSV, JSON and Markdown."""

import csv
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def csv_writer(path: Path) -> Iterator[Callable[[Iterable[Any]], object]]:
    """A function that writes a row. NaN is an empty cell, and text stays text in a spreadsheet."""
    with path.open("w", -1, "utf-8", "replace", "") as file:
        writer = csv.writer(file)
        yield lambda row: writer.writerow(map(_cell, row))


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", "utf-8")


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """A table whose first row is its header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def _cell(value: Any) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return "" if math.isnan(value) else f"{value:.9g}"
