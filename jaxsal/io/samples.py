"""A video's maps on disk: `<stem>.npy`, and their times and cuts in `<stem>.samples.csv`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsal.errors import require
from jaxsal.io.delimited import Numbers, is_aside, opened_table
from jaxsal.io.images import reading
from jaxsal.io.outputs import Outputs
from jaxsal.io.pictures import stack_writer
from jaxsal.io.tables import csv_writer

SUFFIXES = (".npy", ".samples.csv")


class Samples(NamedTuple):
    """Maps [count, height, width], which are read as they are needed, and their times and cuts."""

    maps: np.ndarray
    times: np.ndarray
    cuts: np.ndarray


@contextmanager
def samples_writer(out: Outputs, stem: str) -> Iterator[Callable[[float, np.ndarray, bool], None]]:
    with (
        out.file(stem + SUFFIXES[1]) as table,
        out.file(stem + SUFFIXES[0]) as stack,
        csv_writer(table) as add_row,
        stack_writer(stack) as add_map,
    ):
        add_row(["seconds", "cut"])

        def add(time: float, density: np.ndarray, is_cut: bool) -> None:
            add_map(density)
            add_row([round(time, 4), is_cut])

        yield add


def read_samples(path: Path) -> Samples:
    table = path.with_suffix(SUFFIXES[1])
    require(
        path.suffix.lower() == SUFFIXES[0] and table.is_file(),
        f"a video's maps are an .npy with their times beside it, and there is no {table}",
    )
    with reading(path):
        maps = np.load(path, "r")
    times, cuts = _read_times(table)
    require(
        maps.ndim == 3 and len(maps) == len(times) > 0,
        f"{path} has shape {list(maps.shape)}, and not a map for each of {len(times)} times",
    )
    require((np.diff(times) >= 0).all(), f"the times in {table} are not in order")
    return Samples(maps, np.array(times), np.array(cuts))


def _read_times(path: Path) -> tuple[list[float], list[bool]]:
    def names(row: list[str]) -> list[str] | None:
        header = [cell.strip().lower() for cell in row]
        return header if "seconds" in header else None

    times, cuts, number = [], [], Numbers(has_decimal_commas=True)
    with opened_table(path, names, lambda _: "needs a header with seconds,cut") as table:
        for row in (row for row in table.rows if "".join(row).strip() and not is_aside(row[0])):
            cells, place = dict(zip(table.kind, row, strict=False)), f"{path}, line {table.line}"
            times.append(number(cells.get("seconds", ""), place))
            cuts.append(cells.get("cut", "").strip().lower() in ("1", "1.0", "true"))
    return times, cuts
