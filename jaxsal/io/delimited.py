"""Tables of text as people and their programs save them."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from jaxsal.errors import InputError, first_line, require

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
# How eye trackers and spreadsheets mark a lost sample.
MISSING = {"", ".", "-", "--", "?", "nan", "-nan", "na", "<na>", "n/a", "#n/a", "null", "none"}
_THOUSANDS = re.compile(r"[1-9]\d?,\d{3}")
_POINTED = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|median|count):?", re.IGNORECASE)


class Table[Kind](NamedTuple):
    """What the header was recognised as, and a `csv.reader` of the rows below it."""

    kind: Kind
    header: list[str]
    separator: str
    rows: Any
    header_line: int

    @property
    def line(self) -> int:
        """Of the latest row."""
        return self.header_line + self.rows.line_num


@contextmanager
def opened_table[Kind](
    path: Path, recognise: Callable[[list[str]], Kind | None], wanted: Callable[[list[str]], str]
) -> Iterator[Table[Kind]]:
    """Find the first row that is recognised. `wanted` words the error, from the likeliest one."""
    with path.open("rb") as start:
        encoding = json.detect_encoding(start.read(4))
    try:
        with path.open(encoding=encoding) as file:
            widest: list[str] = []
            for number, line in enumerate(islice(file, _HEADER_WITHIN), 1):
                for separator in _SEPARATORS:
                    options: Any = {"delimiter": separator, "skipinitialspace": True}
                    header = next(csv.reader([line.rstrip("\n")], **options), [])
                    widest = max(widest, header, key=len)
                    if kind := recognise(header):
                        yield Table(kind, header, separator, csv.reader(file, **options), number)
                        return
            raise InputError(f"{path} {wanted(widest)}")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not Unicode text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from None


def is_total(cell: str) -> bool:
    return bool(_SUMMARY.fullmatch(cell.strip()))


def is_aside(cell: str) -> bool:
    """Whether a row that starts so is a comment or a total, unless it holds a real sample."""
    return cell.startswith("#") or is_total(cell)


def is_doubtful(cell: str) -> bool:
    """Whether its comma could mark thousands as well as decimals."""
    return bool(_THOUSANDS.fullmatch(cell))


class Numbers:
    """Reads cells that belong together. Beside decimal commas, 1.152 may mean thousands."""

    def __init__(self, *, has_decimal_commas: bool):
        self._has_decimal_commas, self._has_comma, self._doubt = has_decimal_commas, False, ""

    def __call__(self, cell: str, place: str) -> float:
        value = _number(cell, place, self._has_decimal_commas)
        self._has_comma |= "," in cell
        if self._has_decimal_commas and not self._doubt and _POINTED.fullmatch(cell):
            self._doubt = f"{place}: the point in {cell} could mark decimals or thousands"
        if self._has_comma and self._doubt:
            raise InputError(
                f"{self._doubt}; write all numbers with one decimal mark, and no other"
            )
        return value


def _number(cell: str, place: str, has_decimal_commas: bool) -> float:
    require(
        has_decimal_commas or not is_doubtful(cell),
        f"{place}: the comma in {cell} could mark decimals or thousands; write it with a point",
    )
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    require(math.isfinite(value), f"{place}: {cell!r} is not a number")
    return value
