"""The fixations.csv table: `image,x,y` in pixels or `image,longitude,latitude` in degrees."""

import re
from array import array
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsal.choices import Projection
from jaxsal.errors import InputError, require
from jaxsal.io.delimited import MISSING, Numbers, Table, is_aside, is_total, opened_table

_AXES: dict[Projection, tuple[str, ...]] = {"flat": ("x", "y"), "sphere": ("longitude", "latitude")}
_TIMES = ("start_ms", "duration_ms")
SIGMA = "blur_sigma"
_SIZE = ("image_width", "image_height")
_ALIASES = {"lon": "longitude", "lat": "latitude", "subject": "observer", "participant": "observer"}
_UNITS = {
    "flat": re.compile(r"\W*(px|pix|pixels?)\W*"),
    "sphere": re.compile(r"\W*(°|deg|degrees?)\W*"),
}


class Fixations(NamedTuple):
    """[n, 3] points and observers for each image, under its name as the table spells it.

    Attributes:
        sizes: the (width, height) that an image's points are meant for, where the table says.
        sigmas: likewise, the blur that makes them a map.
    """

    projection: Projection
    rows: dict[str, np.ndarray]
    has_observers: bool
    sizes: dict[str, tuple[float, ...]]
    sigmas: dict[str, float]


def read_fixations(path: Path, *, timed: bool = False) -> Fixations:
    """Read the table, passing over titles, comments, units, totals and lost samples.

    One that is `timed` names videos, and each row ends with its start and duration in milliseconds.
    """
    first, last = ("video", _TIMES) if timed else ("image", ())
    kinds = {kind: (first, *axes, *last) for kind, axes in _AXES.items()}
    wanted = "needs a header with " + " or ".join(map(",".join, kinds.values()))

    def recognised(row: list[str]) -> Projection | None:
        """Beside longitude and latitude, x and y are the same points in pixels."""
        return next((k for k, own in reversed(kinds.items()) if {*own} <= {*_names(row)}), None)

    with opened_table(path, recognised, lambda _: wanted) as table:
        return _parse(path, table, kinds[table.kind])


def _parse(path: Path, table: Table[Projection], needed: tuple[str, ...]) -> Fixations:
    header, projection = _names(table.header), table.kind
    twice = [name for name in needed if header.count(name) > 1]
    require(not twice, f"{path} has more than one column named {', '.join(twice)}")
    _number = Numbers(has_decimal_commas=table.separator == ";")
    columns = [header.index(name) for name in needed]
    sized = [header.index(n) for n in _SIZE] if set(_SIZE) <= set(header) else []
    whose = header.index("observer") if "observer" in header else None
    blur = [header.index(SIGMA)] if SIGMA in header else []
    # Packed, because a table can have millions of rows.
    points: dict[str, array[float]] = defaultdict(lambda: array("d"))
    observers, sizes = dict[str, int](), dict[str, tuple[float, ...]]()
    sigmas = dict[str, float]()
    starts, hashed = set[str](), list[tuple[list[str], str]]()

    def add(row: list[str], place: str) -> None:
        require(
            len(row) > max(columns + sized + blur) and not "".join(row[len(header) :]).strip(),
            f"{place} has {len(row)} fields where the header has {len(header)}",
        )
        name, *cells = (row[column].strip() for column in columns)
        is_units = not points and all(_UNITS[projection].fullmatch(c.lower()) for c in cells[:2])
        if is_units or any(cell.lower() in MISSING for cell in cells):
            return
        x, y, *span = (_number(cell, place) for cell in cells)
        require(name, f"{place} names no {needed[0]}")
        require(not span or span[1] >= 0, f"{place} has a duration below 0")
        require(
            projection == "flat" or (abs(x) <= 180 and abs(y) <= 90),
            f"{place}: ({x:g}, {y:g}) is outside longitude ±180, latitude ±90, "
            "with (0, 0) at the image's centre",
        )
        if sized and projection == "flat":
            size = tuple(_number(row[column], place) for column in sized)
            is_same = sizes.setdefault(name, size) == size and min(size) > 0
            require(is_same, f"{place} gives {name} another size, or none")
        for sigma in (_number(row[column], place) for column in blur):
            is_same = sigmas.setdefault(name, sigma) == sigma and sigma > 0
            require(is_same, f"{place} gives {name} another {SIGMA}, or none")
        observer = "".join(row[whose : whose + 1]).strip().lower() if whose is not None else ""
        points[name].extend((x, y, observers.setdefault(observer, len(observers)), *span))

    for row in table.rows:
        if "".join(row).strip() and _names(row) != header:
            place = f"{path}, line {table.line}"
            if is_aside(row[0]) or is_aside("".join(row[columns[0] : columns[0] + 1])):
                hashed.append((row, place))
            else:
                starts.add(row[0].strip())
                add(row, place)
    # An observer may be called #1, but #p1 among rows of p1 has been commented out.
    for row, place in hashed:
        if not (columns[0] > 0 and is_total(row[0])) and row[0].lstrip("# ").strip() not in starts:
            try:
                add(row, place)
            except InputError:
                if row[0][1:].isdecimal() and len(row) == len(header):
                    raise
    require(points, f"{path} holds no fixations")
    arrays = {name: np.reshape(values, (-1, len(needed))) for name, values in points.items()}
    return Fixations(projection, arrays, whose is not None, sizes, sigmas)


def _names(row: list[str]) -> list[str]:
    return [_ALIASES.get(name, name) for name in (cell.strip(" \t#").lower() for cell in row)]
