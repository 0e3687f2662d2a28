"""Which column of an export is which, and their values."""

import re
from array import array
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsal.data.gaze import image_stem
from jaxsal.errors import require
from jaxsal.io.delimited import MISSING, Numbers, Table, is_doubtful, is_total, opened_table
from jaxsal.io.files import plain_name
from jaxsal.recordings.makers import MAKERS, Maker

# Each role, and how many columns it takes.
ROLES = {
    **dict.fromkeys(("image", "observer", "x", "y", "yaw", "pitch", "time", "duration"), 1),
    **dict.fromkeys(("validity", "event", "index", "count"), 1),
    **{"direction": 3, "quaternion": 4, "place": 4},
}
_POSITIONS = ({"yaw", "pitch"}, {"direction"}, {"quaternion"}, {"x", "y"})
_PLAIN = Maker(
    "",
    {},
    {name: name for name in ("image", "x", "y", "time", "duration", "validity")}
    | {"yaw": "yaw|longitude|lon", "pitch": "pitch|latitude|lat"}
    | {"observer": "observer|participant|subject"},
    {},
)
_UNIT = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$")
_UNITS_ROW = re.compile(r"\W*(px|pix|pixels?|°|deg|degrees?|rad|%)\W*", re.IGNORECASE)
_SEARCHED_ROWS = 20_000

# For each role and each of its parts, the columns whose mean it is.
Places = dict[str, list[list[int]]]


class Column(NamedTuple):
    """Each row's index into the column's different `cells`."""

    name: str
    cells: list[str]
    codes: np.ndarray


@dataclass(frozen=True)
class Export:
    """The columns of one table that have a role, and the line of each row."""

    path: Path
    maker: Maker
    roles: dict[str, list[list[Column]]]
    lines: np.ndarray
    has_decimal_commas: bool

    def column(self, role: str) -> Column:
        return self.roles[role][0][0]

    def unit(self, role: str) -> str:
        """What the header says in brackets."""
        found = _UNIT.search(self.column(role).name)
        return found[1].lower() if found else ""

    def numbers(self, role: str) -> np.ndarray:
        """[rows, parts], with NaN for what is lost. Of two eyes, the mean of those that are not."""
        parts = [np.ma.masked_invalid(list(map(self.parsed, part))) for part in self.roles[role]]
        return np.column_stack([part.mean(0).filled(np.nan) for part in parts])

    def parsed(self, column: Column) -> np.ndarray:
        is_decimal = self.has_decimal_commas or any(
            "," in cell and not is_doubtful(cell) for cell in column.cells
        )
        _, first = np.unique(column.codes, return_index=True)
        number = Numbers(has_decimal_commas=is_decimal)
        values = [
            np.nan
            if cell.lower() in MISSING
            else number(cell, f"{self.path}, {column.name}, line {line}")
            for cell, line in zip(column.cells, self.lines[first].tolist(), strict=True)
        ]
        return np.array(values)[column.codes]


def parse_roles(text: str) -> dict[str, str]:
    """From `role=NAME,role=NAME`. A name may hold commas, and none leaves a role out."""
    pairs = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", text) if part]
    roles = {role.strip().lower(): name.strip() for role, _, name in pairs}
    for role in roles:
        require(role in ROLES, f"--columns has no role {role!r}; there are {', '.join(ROLES)}")
    return roles


def read_export(path: Path, named: Mapping[str, str], stems: Collection[str]) -> Export:
    """`named` roles replace those of the maker. `stems` are the images', to know their column."""

    def wanted(header: list[str]) -> str:
        lacking = [name for role, name in named.items() if name and not _find(header, role, name)]
        shown = ", ".join(header[:60]) + ", …" * (len(header) > 60)
        cause = (
            f"has no column {lacking[0]!r}"
            if lacking
            else "is no export that jaxsal knows; name its columns, as in --columns x=NAME,y=NAME"
        )
        return f"{cause} (it has: {shown or 'nothing'})"

    require(path.is_file(), f"no such file: {path}")
    require(
        path.suffix.lower() not in (".xlsx", ".xls")
        or not path.read_bytes().startswith((b"PK", b"\xd0")),
        f"{path} is a workbook; save it as CSV UTF-8",
    )
    with opened_table(path, lambda header: _recognised(header, named), wanted) as table:
        maker, places = table.kind
        rows = ((row, table.line) for row in table.rows if "".join(row).strip())
        first = [] if "image" in {*places, *named} else list(islice(rows, _SEARCHED_ROWS))
        places |= _image_column(path, table.header, [row for row, _ in first], stems)
        return _gathered(path, table, maker, places, chain(first, rows))


def _gathered(path: Path, table: Table, maker: Maker, places: Places, rows: chain) -> Export:
    # Packed, because a table can have millions of rows.
    used = {i for parts in places.values() for part in parts for i in part}
    kept = [(index, dict[str, int](), array("i")) for index in used]
    lines, width, header = array("i"), len(table.header), [cell.strip() for cell in table.header]
    point = next(
        places[role][0][0] for role in ("yaw", "direction", "quaternion", "x") if role in places
    )
    for row, line in rows:
        cell = row[point].strip() if point < len(row) else ""
        is_note = row[0].startswith("#") and not (row[0][1:].isdecimal() and len(row) == width)
        if is_note or is_total(row[0]) or cell == header[point] or _UNITS_ROW.fullmatch(cell):
            continue
        require(
            len(row) > max(used) and not "".join(row[width:]).strip(),
            f"{path}, line {line} has {len(row)} fields where the header has {width}",
        )
        lines.append(line)
        for index, cells, codes in kept:
            codes.append(cells.setdefault(row[index].strip(), len(cells)))
    require(lines, f"{path} holds no rows")
    columns = {i: Column(header[i], list(cells), np.array(codes)) for i, cells, codes in kept}
    roles = {role: [[columns[i] for i in part] for part in parts] for role, parts in places.items()}
    return Export(path, maker, roles, np.array(lines), table.separator == ";")


def _recognised(header: list[str], named: Mapping[str, str]) -> tuple[Maker, Places] | None:
    def found(roles: Mapping[str, str]) -> Places:
        return {role: parts for role, name in roles.items() if (parts := _find(header, role, name))}

    given = found({role: name for role, name in named.items() if name})
    if len(given) < sum(map(bool, named.values())):
        return None
    is_placed = any(kind <= given.keys() for kind in _POSITIONS)
    for maker in [*MAKERS, _PLAIN]:
        own = found(maker.needs)
        if len(own) < len(maker.needs):
            continue
        if is_placed and _columns_of(own) != _columns_of({r: given.get(r, []) for r in own}):
            continue  # Other points than the maker's may be in other units.
        places = own | found({r: name for r, name in maker.may_have.items() if r not in named})
        if is_placed:
            places = {r: p for r, p in places.items() if not any(r in kind for kind in _POSITIONS)}
        if any(kind <= (places | given).keys() for kind in _POSITIONS):
            return maker, places | given
    return None


def _columns_of(places: Places) -> set[int]:
    positions = (parts for role, parts in places.items() if any(role in k for k in _POSITIONS))
    return {index for parts in positions for part in parts for index in part}


def _find(header: list[str], role: str, names: str) -> list[list[int]]:
    """Letter case, spaces and brackets do not matter, and a unit may be left out of a name."""

    def plain(name: str) -> str:
        return re.sub(r"[\s()\[\]#_]", "", plain_name(name))

    def index(name: str) -> list[int]:
        exact = [i for i, cell in enumerate(header) if plain(cell) == plain(name)]
        found = exact or [
            i
            for i, cell in enumerate(header)
            if plain(_UNIT.sub("", cell.strip())) == plain(name) and not re.search(r"mm\W*$", cell)
        ]
        require(len(exact) < 2, f"the table has more than one column named {name}")
        return found[:1]

    def averaged(name: str) -> list[int]:
        each = [index(eye) for eye in name.split("+")]
        return index(name) or ([i for (i,) in each] if all(each) else [])

    for name in names.split("|"):
        parts = name.split(":") if ROLES[role] > 1 else [name]
        require(len(parts) == ROLES[role], f"{role} takes {ROLES[role]} columns, as in A:B:C")
        if all(found := list(map(averaged, parts))):
            return found
    return []


def _image_column(
    path: Path, header: list[str], rows: list[list[str]], stems: Collection[str]
) -> Places:
    """The one whose cells are images' names. A bare number may as well count trials."""
    columns = {
        index: tuple(image_stem(cell.strip()) for cell in cells)
        for index, cells in enumerate(
            zip(*(r for r in rows if len(r) >= len(header)), strict=False)
        )
        if any(image_stem(c.strip()) in stems and not c.strip().isdecimal() for c in set(cells))
    }
    names = " and ".join(header[index] for index in columns)
    require(
        len(set(columns.values())) < 2,
        f"{path}: {names} all name images; choose one with --columns image=NAME",
    )
    return {"image": [[min(columns)]]} if columns else {}
