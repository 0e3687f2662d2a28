"""The folder data set: `<root>/<split>/images/` with `maps/`, `fixations.csv` or both."""

from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from jaxsal.data.example import Example
from jaxsal.data.synthetic import sample_folder
from jaxsal.errors import require
from jaxsal.io.files import by_stem, digest, files_in, find, visible
from jaxsal.io.fixations import read_fixations
from jaxsal.io.images import IMAGE_SUFFIXES, MAP_SUFFIXES, image_shape, is_panorama
from jaxsal.settings import DataSettings, Projection
from jaxsal.sphere import lonlat_to_erp

SPLITS = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test",)}
_ONE_IN = 5


class Split(NamedTuple):
    """The usable examples, and the names of images that have no truth."""

    examples: list[Example]
    skipped: list[str]


def read_split(data: DataSettings, split: str, projection: Projection | None = None) -> Split:
    """One split, or "all", of a data set or of a folder of data sets.

    Without a root this is the built-in sample. `projection` is what the caller needs; without
    it, the table's columns or the images' shapes decide.
    """
    root = Path(data.root) if data.root else sample_folder(projection or "flat")
    sets = [root] if _is_set(root) else [p for p in visible(root) if p.is_dir() and _is_set(p)]
    require(sets, f"{root} is not a data set: it has neither images/ nor train/images/")
    examples = []
    for folder in sets:
        # The root may be a set's split folder, whose parent then has the name.
        sigma = data.sigmas.get(folder.name) or data.sigmas.get(folder.parent.name, data.sigma)
        prefix = "" if folder == root else f"{folder.name}/"
        for part in _split_folders(folder, split):
            inner = f"{part.name}/" if split == "all" and part != folder else ""
            examples += [
                example
                for example in _read_folder(part, prefix + inner, sigma, projection)
                if (part != folder or _in_split(example, folder, split))
                and not any(fnmatch(example.name, pattern) for pattern in data.exclude)
            ]
    usable = [example for example in examples if example.map or len(example.fixations)]
    hint = "" if has_splits(root) else f" (without split folders, one name in {_ONE_IN} is for val)"
    require(usable, f"{root} has no labelled image in its {split} split{hint}")
    require(len({e.projection for e in usable}) == 1, f"{root} mixes flat and 360° data sets")
    return Split(usable, [e.name for e in examples if not (e.map or len(e.fixations))])


def has_splits(root: Path) -> bool:
    return find(root, "images") is None


def _is_set(folder: Path) -> bool:
    names = {"images"}.union(*SPLITS.values())
    return any(path.name.lower() in names for path in visible(folder))


def _split_folders(root: Path, split: str) -> list[Path]:
    if not has_splits(root):
        return [root]
    wanted = SPLITS.values() if split == "all" else [SPLITS[split]]
    found = [folder for names in wanted if (folder := find(root, *names))]
    require(found, f"no such folder: {root / split}")
    return found


def _in_split(example: Example, root: Path, split: str) -> bool:
    """Split by a hash of the name, so that adding images moves none."""
    if split == "all" or (root.name.lower() in SPLITS[split] and split != "train"):
        return True
    return split == ("train" if int(digest(example.image.stem.lower()), 16) % _ONE_IN else "val")


def _read_folder(
    folder: Path, prefix: str, sigma: float, projection: Projection | None
) -> Iterable[Example]:
    image_folder = find(folder, "images") or folder / "images"
    images = by_stem(files_in(image_folder, IMAGE_SUFFIXES))
    require(images, f"{image_folder} holds no images")
    map_folder, table = find(folder, "maps"), find(folder, "fixations.csv")
    require(map_folder or table, f"{folder} has neither maps/ nor fixations.csv")
    maps = by_stem(files_in(map_folder, MAP_SUFFIXES)) if map_folder else {}
    for stem, path in maps.items():
        require(stem in images, f"the map {path} has no image in {image_folder}")
    shapes = {stem: image_shape(path) for stem, path in images.items()}

    in_degrees, points = _read_points(table, images) if table else (False, {})
    require(not in_degrees or projection != "flat", f"{folder} holds 360° data, not flat images")
    if projection is None:
        is_sphere = in_degrees or (not table and all(map(is_panorama, shapes.values())))
        projection = "sphere" if is_sphere else "flat"

    for stem, image in images.items():
        height, width = shape = shapes[stem]
        require(table or stem in maps, f"the image {image} has no map in {map_folder}")
        require(
            projection == "flat" or is_panorama(shape),
            f"{image} is {width}×{height}; an equirectangular panorama is twice as wide as high",
        )
        x, y = points.get(stem, np.empty((0, 2))).T
        if in_degrees:
            x, y = lonlat_to_erp(x, y, shape)
            x, y = x % width, np.minimum(y, height - 1e-6)
        inside = np.column_stack([x, y])[(x >= 0) & (x < width) & (y >= 0) & (y < height)]
        # Eye trackers do record glances past the edge, but not mostly.
        require(
            2 * len(inside) >= len(x) or len(x) < 10,
            f"most fixations on {image} lie outside its {width}×{height} pixels",
        )
        require(
            stem in maps or sigma or not len(inside),
            f"{image} has fixations but no map: give the blur, in "
            f"{'degrees' if projection == 'sphere' else 'pixels'}, as --sigma or config.data.sigma",
        )
        yield Example(prefix + image.stem, projection, image, shape, maps.get(stem), inside, sigma)


def _read_points(table: Path, images: dict[str, Path]) -> tuple[bool, dict[str, np.ndarray]]:
    """The table's points by image stem. It may name an image with or without folder and suffix."""
    fixations = read_fixations(table)
    points: dict[str, np.ndarray] = {}
    for name, found in fixations.points.items():
        written = PureWindowsPath(name.lower())
        stem = written.stem if written.suffix in IMAGE_SUFFIXES else written.name
        require(stem in images, f"{table} names {name!r}, which is not among the images")
        points[stem] = np.vstack([points.get(stem, found[:0]), found])
    return fixations.projection == "sphere", points
