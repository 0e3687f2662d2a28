"""One split of whatever a data root holds: a folder set, a published set, or several of them."""

import dataclasses
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from jaxsal.data import folder
from jaxsal.data.example import Example, Split
from jaxsal.data.published import Reader, find_reader
from jaxsal.data.records import recorded_examples
from jaxsal.data.synthetic import sample_folder
from jaxsal.errors import require
from jaxsal.io.files import visible
from jaxsal.settings import DataSettings, Projection


def read_split(
    data: DataSettings, split: str, projection: Projection | None = None, *, recorded: bool = False
) -> Split:
    """One split, or "all". Without a root this is the built-in sample.

    `projection` is what the caller needs; without it, the data decides. With `recorded`, published
    sets are read through their tensorflow-datasets builders.
    """
    root = Path(data.root) if data.root else sample_folder(projection or "flat")
    sets, examples = find_sets(root, data.target), list[Example]()
    require(
        sets,
        f"{root} is not a data set: it has no images/, train/images/ or published layout",
    )
    for place, reader in sets.items():
        if reader:
            found = _published(reader, split, recorded)
        else:
            # The root may be a set's split folder, whose parent then has the name.
            sigma = data.sigmas.get(place.name) or data.sigmas.get(place.parent.name, data.sigma)
            found = folder.read_set(
                place, split, projection, sigma or (None if data.usual_sigma else 0)
            )
        prefix = "" if place == root else f"{place.name}/"
        named = (dataclasses.replace(example, name=prefix + example.name) for example in found)
        examples += [
            e for e in named if not any(fnmatch(e.name, pattern) for pattern in data.exclude)
        ]

    usable = [example for example in examples if example.is_labelled]
    hint = (
        ""
        if has_splits(root)
        else f" (without split folders, one name in {folder.ONE_IN} is for val)"
    )
    require(usable, f"{root} has no labelled image in its {split} split{hint}")
    require(len({e.projection for e in usable}) == 1, f"{root} mixes flat and 360° data sets")
    kinds = {"flat": "flat images", "sphere": "360° data"}
    require(
        projection in (None, usable[0].projection),
        f"{root} holds {kinds[usable[0].projection]}, not {kinds[projection or 'flat']}",
    )
    targets = {reader.target for reader in sets.values() if reader and reader.target}
    require(len(targets) < 2, f"{root} mixes head and gaze maps; choose a target")
    return Split(usable, [e.name for e in examples if not e.is_labelled], next(iter(targets), None))


def find_sets(root: Path, target: str = "auto") -> dict[Path, Reader | None]:
    """The root if it is a set, or else the sets in it, each with its reader if it is published."""
    for places in ([root], [path for path in visible(root) if path.is_dir()]):
        readers = {place: find_reader(place, target) for place in places}
        if sets := {place: r for place, r in readers.items() if r or folder.is_set(place)}:
            return sets
    return {}


def has_splits(root: Path) -> bool:
    return folder.has_splits(root) or find_reader(root) is not None


def _published(reader: Reader, split: str, recorded: bool) -> Iterable[Example]:
    for part in folder.SPLITS if split == "all" else [split]:
        yield from recorded_examples(reader, part) if recorded else reader.examples(part)
