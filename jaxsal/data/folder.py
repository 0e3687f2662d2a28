"""The folder data set: `<root>/<split>/images/` with `maps/`, `fixations.csv` or both.

One of clips has `videos/` in place of `images/`, and times in its table.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxsal.data.clips import Clip
from jaxsal.data.example import Example, is_within, onto_panorama, within
from jaxsal.data.gaze import Gaze, read_gaze
from jaxsal.errors import require
from jaxsal.io import layouts
from jaxsal.io.describing import Asked, Evidence, describe
from jaxsal.io.description import Description, Stereo
from jaxsal.io.files import by_stem, digest, files_in, find, other_media, visible
from jaxsal.io.images import IMAGE_SUFFIXES, Picture
from jaxsal.io.maps import maps_by_image
from jaxsal.io.resizing import Shape, has_aspect
from jaxsal.io.video import VIDEO_SUFFIXES, Video
from jaxsal.sphere import lonlat_to_erp

SPLITS = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test",)}
ONE_IN = 5
# The field's usual blurs: a share of a flat image's longer side, and degrees on the sphere.
_USUAL_SHARE, USUAL_DEGREES = 0.027, 3.34
_JUDGES = 12  # Images of one shape, which say what all of that shape are.


def read_set(root: Path, split: str, asked: Asked, sigma: float | None) -> Iterator[Example]:
    """A `sigma` of None stands for the usual blur, and 0 for none; a table's own replaces both."""
    for part in _split_folders(root, split):
        prefix = f"{part.name}/" if split == "all" and part != root else ""
        examples = list(_read_folder(part, prefix, sigma, asked))
        yield from examples if part != root else _split_by_name(examples, root, split)


def has_splits(root: Path) -> bool:
    return not (find(root, "images") or find(root, "videos"))


def is_set(folder: Path) -> bool:
    names = {"images", "videos"}.union(*SPLITS.values())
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


def _read_folder(folder: Path, prefix: str, sigma: float | None, asked: Asked) -> Iterator[Example]:
    image_folder = find(folder, "images") or find(folder, "videos") or folder / "images"
    is_timed = image_folder.name.lower() == "videos"
    opened, suffixes = (Video, VIDEO_SUFFIXES) if is_timed else (Picture, IMAGE_SUFFIXES)
    images = by_stem(files_in(image_folder, suffixes))
    require(images, f"{image_folder} holds no {image_folder.name.lower()}")
    map_folder, table = None if is_timed else find(folder, "maps"), find(folder, "fixations.csv")
    require(table or not is_timed, f"{folder} has no fixations.csv")
    require(map_folder or table, f"{folder} has neither maps/ nor fixations.csv")
    maps = maps_by_image(map_folder, images) if map_folder else {}
    for stem, path in maps.items():
        require(stem in images, f"the map {path} has no image in {image_folder}")

    tagged = {stem: opened(path).tagged for stem, path in images.items()}
    shapes = {stem: found.shape for stem, found in tagged.items()}
    gaze = read_gaze(table, shapes, timed=is_timed) if table else Gaze({}, {})
    if gaze.in_degrees:
        is_flat = "flat" in (asked.projection, asked.expects)
        require(not is_flat, f"{folder} holds 360° data, not flat images")
        tagged |= {s: _in_degrees(t) for s, t in tagged.items() if t.layout in (None, "flat")}

    for stem, found in _described(images, tagged, asked, opened):
        image, shape, on_sphere = images[stem], found.map_shape(), found.projection == "sphere"
        require(table or stem in maps, f"the image {image} has no map in {map_folder}")
        rows = gaze.rows.get(stem, np.empty((0, 5)))
        points = _points(rows[:, :2], found, shape, gaze.in_degrees)
        kept = within(points, shape, rows[:, 2].astype(np.int32) if gaze.has_observers else None)
        # Eye trackers do record glances past the edge, but not mostly.
        require(
            2 * kept["dropped"] <= len(points) or len(points) < 10,
            f"most fixations on {image} lie outside its {found.shape[1]}×{found.shape[0]} pixels, "
            "counted from its top-left corner",
        )
        own = sigma or gaze.sigmas.get(stem, sigma)
        require(
            stem in maps or own != 0 or not len(kept["fixations"]),
            f"{image} has fixations but no map: give the blur, in "
            f"{'degrees' if on_sphere else 'pixels'}, as --sigma or config.data.sigma",
        )
        usual = USUAL_DEGREES if on_sphere else _USUAL_SHARE * max(shape)
        example = Example(
            prefix + image.stem,
            found.projection,
            image,
            shape,
            maps.get(stem),
            sigma=usual if own is None else own,
            lost=gaze.lost.get(stem, 0),
            stored=None if found.is_plain and not found.is_tilted else found,
            **kept,
        )
        if is_timed:
            spans = rows[is_within(points, shape), 3:].cumsum(1) / 1000
            example = Clip.of(example, spans)
        yield example
    for path in other_media(image_folder, suffixes):  # Without truth, and so counted.
        yield Example(prefix + path.name, "flat", path, (0, 0))


def _in_degrees(tagged: Description) -> Description:
    """The table says that this is a panorama, but not how it is laid out."""
    doubt = "" if has_aspect(tagged.shape, 2) else "nothing says how it covers the sphere"
    stereo: Stereo | None = None if doubt else "mono"
    return replace(tagged, layout="sphere", stereo=stereo, doubt=doubt, reason="gaze in degrees")


def _described(
    images: dict[str, Path], tagged: dict[str, Description], asked: Asked, opened: Any
) -> Iterator[tuple[str, Description]]:
    """A set's images are of one kind, so a few of each shape speak for the rest."""

    def group(stem: str) -> tuple[object, float]:
        return tagged[stem].layout, round(tagged[stem].shape[1] / tagged[stem].shape[0], 1)

    groups = defaultdict(list)
    for stem, path in images.items():
        groups[group(stem)].append(path)
    evidence = {key: _evidence(paths, opened) for key, paths in groups.items()}
    # Among photographs of many shapes, one that happens to be 2:1 needs no proof.
    is_varied = any(layout is None and ratio != 2 for layout, ratio in groups) and len(groups) > 1
    asked = replace(asked, leans="flat") if is_varied else asked
    for stem, path in images.items():
        yield stem, describe(tagged[stem], evidence[group(stem)], asked, path)


def _evidence(paths: list[Path], opened: Any) -> Evidence:
    judges = paths[:: -(-len(paths) // _JUDGES)]
    return Evidence(lambda: (sample for path in judges for sample in opened(path).samples()))


def _points(points: np.ndarray, found: Description, shape: Shape, in_degrees: bool) -> np.ndarray:
    """In pixels of the example, from degrees or from pixels of the file."""
    if found.projection == "flat":
        return np.where(is_within(points, found.shape)[:, None], points % shape[::-1], -1)
    x, y = lonlat_to_erp(points[:, 0], points[:, 1], shape) if in_degrees else points.T
    frame = Description(shape, "sphere", "mono") if in_degrees else found
    if frame.is_plain and frame.shape == shape and not found.is_tilted:
        return onto_panorama(x, y, shape)
    x, y = x / frame.shape[1], y / frame.shape[0]
    vectors = layouts.directions(frame, x, y.clip(0, 1 - 1e-9))
    moved = layouts.positions(
        vectors @ layouts.tilt(found).T if found.is_tilted else vectors, shape
    )
    inside = (x >= 0) & (x <= 1) & (y >= 0) & (y <= 1)
    return np.where(inside[:, None], onto_panorama(*moved, shape), -1)
