"""One split of whatever a data root holds: a folder set, a published set, or several of them."""

import dataclasses
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from jaxsal.choices import Projection
from jaxsal.data import folder
from jaxsal.data.clips import Clip
from jaxsal.data.example import Example, Split
from jaxsal.data.published import Reader, find_reader
from jaxsal.data.records import recorded_examples
from jaxsal.data.synthetic import sample_folder
from jaxsal.errors import require
from jaxsal.io.describing import Asked
from jaxsal.io.files import digest, visible
from jaxsal.settings import DataSettings


def read_split(
    data: DataSettings | str | Path,
    split: str,
    projection: Projection | None = None,
    *,
    recorded: bool = False,
) -> Split:
    """Read one split of a folder data set, a published one, or a folder of several.

    Args:
        data: the data set's folder, or settings that name it. An empty root is the built-in
            synthetic sample. Fixations without maps need `DataSettings(root, sigma)`.
        split: "train", "val", "test" or "all".
        projection: "flat" or "sphere", if only that kind will do.
        recorded: read published sets through their tensorflow-datasets builders, as training does.

    Returns:
        The examples, whose pixels and maps are read only when they are asked for.
    """
    require(split in (*folder.SPLITS, "all"), f"split is train, val, test or all, not {split!r}")
    data = data if isinstance(data, DataSettings) else DataSettings(str(data))
    if data.fold[0] and split != "all":
        return _of_fold(data, split, projection, recorded)
    asked = Asked(
        data.projection, data.stereo, projection, flag="--config.data." if recorded else "--"
    )
    named = {"auto": projection, "flat": "flat"}.get(data.projection, "sphere")
    root = (
        Path(data.root).expanduser()
        if data.root
        else sample_folder("sphere" if named == "sphere" else "flat")
    )
    sets, examples = find_sets(root, data.target), list[Example]()
    require(sets, f"{root} is not a data set: it has no images/, train/images/ or published layout")
    for place, reader in sets.items():
        if reader:
            found = _published(reader, split, recorded)
        else:
            # The root may be a set's split folder, whose parent then has the name.
            sigma = data.sigmas.get(place.name) or data.sigmas.get(place.parent.name, data.sigma)
            found = folder.read_set(place, split, asked, sigma or (None if data.usual_sigma else 0))
        prefix = "" if place == root else f"{place.name}/"
        renamed = (dataclasses.replace(example, name=prefix + example.name) for example in found)
        examples += [e for e in renamed if not any(fnmatch(e.name, p) for p in data.exclude)]

    usable = [example for example in examples if example.is_labelled]
    hint = f" (without split folders, one name in {folder.ONE_IN} is for val)" * (
        not has_splits(root)
    )
    require(usable, f"{root} has no labelled image in its {split} split{hint}")
    require(len({isinstance(e, Clip) for e in usable}) == 1, f"{root} mixes images and videos")
    kinds = {example.projection: example.name for example in usable}
    require(
        len(kinds) == 1,
        f"{root} mixes flat images ({kinds.get('flat')}) and panoramas ({kinds.get('sphere')}); "
        f"if they are all one kind, name it with {asked.flag}projection",
    )
    require(projection in (None, *kinds), f"{root} holds {', '.join(kinds)} data, not {projection}")
    targets = {reader.target for reader in sets.values() if reader and reader.target}
    require(len(targets) < 2, f"{root} mixes head and gaze maps; choose a target")
    return Split(usable, [e.name for e in examples if not e.is_labelled], next(iter(targets), None))


def _of_fold(
    data: DataSettings, split: str, projection: Projection | None, recorded: bool
) -> Split:
    """Every image is tested in one fold, in which it neither trains nor chooses the epoch."""
    (number, count), whole = data.fold, dataclasses.replace(data, fold=(0, 0))
    parts = [read_split(whole, part, projection, recorded=recorded) for part in ("train", "val")]
    ranked = sorted((e for part in parts for e in part.examples), key=lambda e: digest(e.name))
    test = ranked[number - 1 :: count]
    rest = [example for index, example in enumerate(ranked) if index % count != number - 1]
    require(test and len(rest) > 1, f"{len(ranked)} images are too few for {count} folds")
    train = [example for index, example in enumerate(rest) if index % folder.ONE_IN]
    chosen = {"train": train, "val": rest[:: folder.ONE_IN], "test": test}[split]
    return Split(chosen, [], parts[0].target)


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
