"""A gaze table beside its images: whose points they are, and whether they fit."""

import math
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from jaxsal.errors import require
from jaxsal.io.delimited import is_aside
from jaxsal.io.files import plain_name
from jaxsal.io.fixations import read_fixations
from jaxsal.io.images import IMAGE_SUFFIXES
from jaxsal.io.resizing import Shape
from jaxsal.io.video import VIDEO_SUFFIXES


class Gaze(NamedTuple):
    """[n, 3] points and observers by image stem, and how many more of each were lost samples."""

    rows: dict[str, np.ndarray]
    lost: dict[str, int]
    in_degrees: bool = False
    has_observers: bool = False
    sigmas: dict[str, float] = {}  # noqa: RUF012


def read_gaze(table: Path, shapes: dict[str, Shape], *, timed: bool = False) -> Gaze:
    """The table may name an image with or without its folder and suffix."""
    found, rows = read_fixations(table, timed=timed), dict[str, np.ndarray]()
    sigmas, kind = dict[str, float](), "videos" if timed else "images"
    for name, points in found.rows.items():
        stem, scale = image_stem(name), np.ones(2)
        if stem not in shapes and is_aside(name):
            continue
        require(stem in shapes, f"{table} names {name!r}, which is not among the {kind}")
        if name in found.sizes:
            scale = np.divide(shapes[stem][::-1], found.sizes[name])
            points = np.hstack([points[:, :2] * scale, points[:, 2:]])
        if name in found.sigmas:
            sigmas[stem] = found.sigmas[name] * float(scale.mean())
        rows[stem] = np.vstack([rows.get(stem, points[:0]), points])
    require(rows, f"{table} holds no fixations")

    in_degrees = found.projection == "sphere"
    zero = {stem: ~points[:, :2].any(axis=1) for stem, points in rows.items()}
    count, total = sum(map(np.sum, zero.values())), sum(map(len, rows.values()))
    # Trackers write a lost sample as (0, 0). In degrees that is also a place to look, now and then.
    lost = {}
    if count < total and (not in_degrees or count >= max(5, 0.02 * total)):
        lost = {stem: int(flags.sum()) for stem, flags in zero.items()}
        rows = {stem: points[~zero[stem]] for stem, points in rows.items()}

    points = np.concatenate(list(rows.values()))[:, :2]
    if in_degrees:
        require(
            len(points) < 3 or bulk(points) > 2 * math.pi,
            f"{table}: longitude and latitude look like radians or fractions; they must be degrees",
        )
    elif not found.sizes:
        sizes = np.repeat([shapes[stem][::-1] for stem in rows], list(map(len, rows.values())), 0)
        remedy = "give the size that they are meant for in the columns image_width and image_height"
        require_pixels(table, points, sizes, ("they must be in pixels",) * 2 + (remedy,))
    return Gaze(rows, lost, in_degrees, found.has_observers, sigmas)


def image_stem(name: str) -> str:
    """The plain stem of the image that a table names."""
    written = PureWindowsPath(plain_name(name))
    return written.stem if written.suffix in IMAGE_SUFFIXES + VIDEO_SUFFIXES else written.name


def bulk(points: np.ndarray) -> float:
    """How far the points reach, but for a few strays. Codes such as −999 count for nothing."""
    usual = points[(points > -200).all(axis=1)]
    return float(np.quantile(np.abs(usual).max(axis=1), 0.9, method="lower")) if len(usual) else 1e9


def require_pixels(
    table: object, points: np.ndarray, sizes: np.ndarray, remedies: tuple[str, ...]
) -> None:
    """Refuse fractions, percentages, and points that are meant for a larger or smaller image."""
    reach = bulk(points)
    require(reach > 2, f"{table}: x and y look like fractions of the image; {remedies[0]}")
    plausible = (points > -0.2 * sizes).all(axis=1) & (points < 8 * reach).all(axis=1)
    points, sizes = points[plausible], sizes[plausible]
    if len(np.unique(points[:1000], axis=0)) < 20:
        return
    low, middle, high, farthest = np.quantile(points / sizes, [0.05, 0.5, 0.97, 0.998], axis=0)
    # People look all over a picture, and mostly at its middle. Few points say less.
    edge, centre = (0.72, 0.4) if len(points) >= 200 else (0.5, 0.3)
    is_many, is_spread = len(points) >= 1000, (low < 0.6 * high).all()
    too_small = is_spread and (high < edge).all() and (middle < centre).all()
    too_small |= is_spread and is_many and (farthest < 0.85).all() and (middle < 0.44).all()
    # Glances past the edge go to every side, and not only to the right and below.
    beyond, before = (points > sizes).mean(axis=0), (points < 0).mean(axis=0)
    too_large = beyond.sum() > 0.1 + 3 * before.sum() and (middle > 0.55).all()
    too_large |= is_many and (beyond > 0.005 + 5 * before).all() and middle.mean() > 0.55
    if too_small or too_large:
        within = (points <= 1.5 * np.quantile(points, 0.97, axis=0)).all(axis=1)
        width, height = 40 * np.ceil(points[within].max(axis=0) / 40 - 0.05).astype(int)
        require(
            too_large or not 30 < reach <= 105,
            f"{table}: x and y look like percentages of the image; {remedies[1]}",
        )
        own = "×".join(map(str, np.quantile(sizes, 0.5, axis=0, method="lower")))
        require(
            False,
            f"{table}: the points span about {width}×{height}, but the images are {own}; "
            + remedies[2],
        )
