"""The fixations.csv table: `image,x,y` in pixels or `image,longitude,latitude` in degrees."""

import csv
import math
import re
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
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
# How eye trackers and spreadsheets mark a lost sample.
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null")


class Fixations(NamedTuple):
    """[n, 2] points for each image, under its name as the table spells it."""

    projection: Projection
    points: dict[str, np.ndarray]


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
    points = defaultdict(list)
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
            points[name].append((x, y))
    require(points, f"{path} holds no fixations")
    arrays = {name: np.array(pairs) for name, pairs in points.items()}
    require(
        projection == "sphere" or any(np.abs(a).max() > 2 for a in arrays.values()),
        f"{path}: x and y look like fractions of the image; they must be in pixels",
    )
    return Fixations(projection, arrays)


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
    return [cell.strip().lower() for cell in row]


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
