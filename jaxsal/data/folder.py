"""The folder data set: `<root>/<split>/images/` with `maps/`, `fixations.csv` or both."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import numpy as np

from jaxsal.data.example import Example, onto_panorama, within
from jaxsal.errors import require
from jaxsal.io.files import by_stem, digest, files_in, find, visible
from jaxsal.io.fixations import Fixations, read_fixations
from jaxsal.io.images import IMAGE_SUFFIXES, MAP_SUFFIXES, Shape, image_shape, is_panorama, map_stem
from jaxsal.settings import Projection
from jaxsal.sphere import lonlat_to_erp

SPLITS = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test",)}
ONE_IN = 5
# The field's usual blurs: a share of a flat image's longer side, and degrees on the sphere.
_USUAL_SHARE, _USUAL_DEGREES = 0.027, 3.34


def read_set(
    root: Path, split: str, projection: Projection | None, sigma: float | None
) -> Iterator[Example]:
    """Without a `projection`, the table's columns or the images' shapes decide.

    A `sigma` of None stands for the usual blur, and 0 for none.
    """
    for part in _split_folders(root, split):
        prefix = f"{part.name}/" if split == "all" and part != root else ""
        examples = list(_read_folder(part, prefix, sigma, projection))
        yield from examples if part != root else _split_by_name(examples, root, split)


def has_splits(root: Path) -> bool:
    return find(root, "images") is None


def is_set(folder: Path) -> bool:
    names = {"images"}.union(*SPLITS.values())
    return any(path.name.lower() in names for path in visible(folder))


def _split_folders(root: Path, split: str) -> list[Path]:
    if not has_splits(root):
        return [root]
    wanted = SPLITS.values() if split == "all" else [SPLITS[split]]
    found = [folder for names in wanted if (folder := find(root, *names))]
    require(found, f"no such folder: {root / split}")
    return found


def _split_by_name(examples: list[Example], root: Path, split: str) -> list[Example]:
    """By a hash of the name, so that adding images moves none, once each split has its own."""
    if split == "all" or (root.name.lower() in SPLITS[split] and split != "train"):
        return examples
    splits = [
        "train" if int(digest(e.image.stem.lower()), 16) % ONE_IN else "val" for e in examples
    ]
    labelled = [index for index, example in enumerate(examples) if example.is_labelled]
    if len(labelled) > 1 and len({splits[index] for index in labelled}) == 1:
        splits[labelled[0]], splits[labelled[-1]] = "train", "val"
    return [example for example, own in zip(examples, splits, strict=True) if own == split]


def _read_folder(
    folder: Path, prefix: str, sigma: float | None, projection: Projection | None
) -> Iterator[Example]:
    image_folder = find(folder, "images") or folder / "images"
    images = by_stem(files_in(image_folder, IMAGE_SUFFIXES))
    require(images, f"{image_folder} holds no images")
    map_folder, table = find(folder, "maps"), find(folder, "fixations.csv")
    require(map_folder or table, f"{folder} has neither maps/ nor fixations.csv")
    maps = by_stem(files_in(map_folder, MAP_SUFFIXES), map_stem) if map_folder else {}
    for stem, path in maps.items():
        require(stem in images, f"the map {path} has no image in {image_folder}")
    shapes = {stem: image_shape(path) for stem, path in images.items()}

    gaze = _read_gaze(table, shapes) if table else Fixations("flat", {}, False)
    in_degrees = gaze.projection == "sphere"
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
        rows = gaze.rows.get(stem, np.empty((0, 3)))
        points = (
            onto_panorama(*lonlat_to_erp(rows[:, 0], rows[:, 1], shape), shape)
            if in_degrees
            else rows[:, :2]
        )
        found = within(points, shape, rows[:, 2].astype(np.int32) if gaze.has_observers else None)
        # Eye trackers do record glances past the edge, but not mostly.
        require(
            2 * found["dropped"] <= len(points) or len(points) < 10,
            f"most fixations on {image} lie outside its {width}×{height} pixels, "
            "counted from its top-left corner",
        )
        require(
            stem in maps or sigma != 0 or not len(found["fixations"]),
            f"{image} has fixations but no map: give the blur, in "
            f"{'degrees' if projection == 'sphere' else 'pixels'}, as --sigma or config.data.sigma",
        )
        usual = _USUAL_DEGREES if projection == "sphere" else _USUAL_SHARE * max(shape)
        blur = usual if sigma is None else sigma
        yield Example(
            prefix + image.stem, projection, image, shape, maps.get(stem), sigma=blur, **found
        )


def _read_gaze(table: Path, shapes: dict[str, Shape]) -> Fixations:
    """The table by image stem. It may name an image with or without folder and suffix."""
    gaze, rows = read_fixations(table), dict[str, np.ndarray]()
    for name, found in gaze.rows.items():
        written = PureWindowsPath(name.lower())
        stem = written.stem if written.suffix in IMAGE_SUFFIXES else written.name
        require(stem in shapes, f"{table} names {name!r}, which is not among the images")
        rows[stem] = np.vstack([rows.get(stem, found[:0]), found])
    if gaze.projection == "flat" and sum(map(len, rows.values())) >= 20:
        reach = max(found[:, :2].max() for found in rows.values())
        require(
            not (30 < reach <= 105 and min(min(shapes[stem]) for stem in rows) > 3 * reach),
            f"{table}: x and y look like percentages of the image; they must be in pixels",
        )
    return gaze._replace(rows=rows)
