"""The fixations.csv table: `image,x,y` in pixels or `image,longitude,latitude` in degrees."""

import csv
import json
import math
import re
from array import array
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsal.choices import Projection
from jaxsal.errors import InputError, first_line, require

_COLUMNS: dict[Projection, tuple[str, ...]] = {
    "flat": ("image", "x", "y"),
    "sphere": ("image", "longitude", "latitude"),
}
_SIZE = ("image_width", "image_height")
_ALIASES = {"lon": "longitude", "lat": "latitude", "subject": "observer", "participant": "observer"}
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
# How eye trackers and spreadsheets mark a lost sample.
_MISSING = {"", ".", "-", "--", "?", "nan", "-nan", "na", "<na>", "n/a", "#n/a", "null", "none"}
_UNITS = {
    "flat": re.compile(r"\W*(px|pix|pixels?)\W*"),
    "sphere": re.compile(r"\W*(°|deg|degrees?)\W*"),
}
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|median|count):?", re.IGNORECASE)


class Fixations(NamedTuple):
    """[n, 3] points and observers for each image, under its name as the table spells it.

    Attributes:
        sizes: the (width, height) that an image's points are meant for, where the table says.
    """

    projection: Projection
    rows: dict[str, np.ndarray]
    has_observers: bool
    sizes: dict[str, tuple[float, ...]]


def read_fixations(path: Path) -> Fixations:
    """Read the table, passing over titles, comments, units, totals and lost samples."""
    content = path.read_bytes()
    try:
        return _parse(path, re.split("\r\n?|\n", content.decode(json.detect_encoding(content))))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not Unicode text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from None


def is_aside(cell: str) -> bool:
    """Whether a row that starts so is a comment or a total, unless it holds a real sample."""
    return cell.startswith("#") or bool(_SUMMARY.fullmatch(cell.strip()))


def _parse(path: Path, lines: list[str]) -> Fixations:
    start, separator, header, projection = _find_header(path, lines)
    columns = [header.index(name) for name in _COLUMNS[projection]]
    sized = [header.index(n) for n in _SIZE] if set(_SIZE) <= set(header) else []
    whose = header.index("observer") if "observer" in header else None
    # Packed, because a table can have millions of rows.
    points: dict[str, array[float]] = defaultdict(lambda: array("d"))
    observers, sizes = dict[str, int](), dict[str, tuple[float, ...]]()
    starts, hashed = set[str](), list[tuple[list[str], str]]()

    def add(row: list[str], place: str) -> None:
        require(
            len(row) > max(columns + sized) and not "".join(row[len(header) :]).strip(),
            f"{place} has {len(row)} fields where the header has {len(header)}",
        )
        name, *cells = (row[column].strip() for column in columns)
        is_units = not points and all(_UNITS[projection].fullmatch(c.lower()) for c in cells)
        if is_units or any(cell.lower() in _MISSING for cell in cells):
            return
        x, y = (_number(cell, separator, place) for cell in cells)
        require(name, f"{place} names no image")
        require(
            projection == "flat" or (abs(x) <= 180 and abs(y) <= 90),
            f"{place}: ({x:g}, {y:g}) is outside longitude ±180, latitude ±90, "
            "with (0, 0) at the image's centre",
        )
        if sized and projection == "flat":
            size = tuple(_number(row[column], separator, place) for column in sized)
            is_same = sizes.setdefault(name, size) == size and min(size) > 0
            require(is_same, f"{place} gives {name} another size, or none")
        observer = "".join(row[whose : whose + 1]).strip().lower() if whose is not None else ""
        points[name].extend((x, y, observers.setdefault(observer, len(observers))))

    rows = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    for row in rows:
        if "".join(row).strip() and _names(row) != header:
            place = f"{path}, line {start + 1 + rows.line_num}"
            if is_aside(row[0]) or is_aside("".join(row[columns[0] : columns[0] + 1])):
                hashed.append((row, place))
            else:
                starts.add(row[0].strip())
                add(row, place)
    # An observer may be called #1, but #p1 among rows of p1 has been commented out.
    for row, place in hashed:
        is_total = columns[0] > 0 and _SUMMARY.fullmatch(row[0].strip())
        if not is_total and row[0].lstrip("# ").strip() not in starts:
            try:
                add(row, place)
            except InputError:
                if row[0][1:].isdecimal() and len(row) == len(header):
                    raise
    require(points, f"{path} holds no fixations")
    arrays = {name: np.reshape(values, (-1, 3)) for name, values in points.items()}
    return Fixations(projection, arrays, whose is not None, sizes)


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str], Projection]:
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in _SEPARATORS:
            names = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            kinds = [kind for kind, wanted in _COLUMNS.items() if set(wanted) <= set(names)]
            if kinds:
                # Beside longitude and latitude, x and y are the same points in pixels.
                twice = [name for name in _COLUMNS[kinds[-1]] if names.count(name) > 1]
                require(not twice, f"{path} has more than one column named {', '.join(twice)}")
                return number, separator, names, kinds[-1]
    raise InputError(f"{path} needs a header with image,x,y or image,longitude,latitude")


def _names(row: list[str]) -> list[str]:
    return [_ALIASES.get(name, name) for name in (cell.strip(" \t#").lower() for cell in row)]


def _number(cell: str, separator: str, place: str) -> float:
    require(
        separator == ";" or not re.fullmatch(r"[1-9]\d?,\d{3}", cell),
        f"{place}: the comma in {cell} could mark decimals or thousands; write it with a point",
    )
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    require(math.isfinite(value), f"{place}: {cell!r} is not a number")
    return value
