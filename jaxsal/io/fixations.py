"""The fixations.csv table: `image,x,y` in pixels or `image,longitude,latitude` in degrees."""

import csv
import math
import re
from array import array
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsal.errors import InputError, first_line, require
from jaxsal.settings import Projection

_COLUMNS: dict[Projection, tuple[str, ...]] = {
    "flat": ("image", "x", "y"),
    "sphere": ("image", "longitude", "latitude"),
}
_ALIASES = {"lon": "longitude", "lat": "latitude", "subject": "observer", "participant": "observer"}
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
# How eye trackers and spreadsheets mark a lost sample.
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null")


class Fixations(NamedTuple):
    """[n, 3] points and observers for each image, under its name as the table spells it."""

    projection: Projection
    rows: dict[str, np.ndarray]
    has_observers: bool


def read_fixations(path: Path) -> Fixations:
    """Read the table, passing over titles, empty rows and lost samples."""
    try:
        return _parse(path, path.read_text("utf-8-sig").split("\n"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from None


def _parse(path: Path, lines: list[str]) -> Fixations:
    start, separator, header, projection = _find_header(path, lines)
    columns = [header.index(name) for name in _COLUMNS[projection]]
    whose = header.index("observer") if "observer" in header else None
    # Packed, because a table can have millions of rows.
    points: dict[str, array[float]] = defaultdict(lambda: array("d"))
    observers: dict[str, int] = {}
    rows = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    for row in rows:
        if not "".join(row).strip() or row[0].startswith("#") or _names(row) == header:
            continue
        place = f"{path}, line {start + 1 + rows.line_num}"
        require(
            len(row) > max(columns) and not "".join(row[len(header) :]).strip(),
            f"{place} has {len(row)} fields where the header has {len(header)}",
        )
        name, *cells = (row[column].strip() for column in columns)
        require(name, f"{place} names no image")
        if not any(cell.lower() in _MISSING for cell in cells):
            x, y = (_number(cell, separator, place) for cell in cells)
            require(
                projection == "flat" or (abs(x) <= 180 and abs(y) <= 90),
                f"{place}: ({x:g}, {y:g}) is outside longitude ±180, latitude ±90, "
                "with (0, 0) at the image's centre",
            )
            observer = "".join(row[whose : whose + 1]).strip().lower() if whose is not None else ""
            points[name].extend((x, y, observers.setdefault(observer, len(observers))))
    require(points, f"{path} holds no fixations")
    arrays = {name: np.reshape(values, (-1, 3)) for name, values in points.items()}
    reach = max(np.abs(a[:, :2]).max() for a in arrays.values())
    require(
        projection == "flat" or reach > 2 * math.pi or sum(map(len, arrays.values())) < 3,
        f"{path}: longitude and latitude look like radians or fractions; they must be in degrees",
    )
    require(
        projection == "sphere" or reach > 2,
        f"{path}: x and y look like fractions of the image; they must be in pixels",
    )
    return Fixations(projection, arrays, whose is not None)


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
    return [_ALIASES.get(name, name) for name in (cell.strip().lower() for cell in row)]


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
