"""Where to crop an image or a video, in whole pixels."""

from collections.abc import Iterable, Sequence

import numpy as np
from jax import Array

from jaxsal.inference.camera import STEP, Operator, followed
from jaxsal.inference.video import Moment
from jaxsal.io.resizing import Shape, fit_map
from jaxsal.viewport.crops import PLACES, crop_scores

_MAP = (256, 256)  # One size, so that it is compiled once.
# In windows' widths a second, and in seconds of all the attention for a move of one width.
_CROP_SPEED, _CROP_COST = 1.0, 0.6


def crop_size(shape: Shape, aspect: float, multiple: int = 1) -> Shape:
    """The largest window of this width over height."""
    sides = np.minimum(shape, (shape[1] / aspect, shape[0] * aspect))
    height, width = (multiple * max(round(side / multiple), 1) for side in sides)
    return height, width


def crop_of(density: np.ndarray, size: Shape) -> tuple[int, int]:
    """The (top, left) that `viewport.best_crop` gives, without a compile for each size of map."""
    place = np.argmax(np.asarray(_rated(density, np.divide(size, density.shape)))) / (PLACES - 1)
    top, left = (round(place * slack) for slack in np.subtract(density.shape, size))
    return top, left


def crop_paths(stream: Iterable[Moment], shape: Shape, sizes: Sequence[Shape]) -> list[np.ndarray]:
    """For each size of window, its (top, left) in each frame, in whole pixels."""

    def operator(size: Shape) -> Operator:
        share = np.divide(size, shape)
        cell = max((1 / share.min() - 1) / (PLACES - 1), 1e-9)
        reach = int(np.clip(_CROP_SPEED * STEP / cell, 1, 63))
        return Operator(
            lambda density: _rated(density, share),
            (reach,),
            (_CROP_COST / STEP * cell,),
        )

    paths = followed(stream, list(map(operator, sizes)))
    return [
        np.rint(path / (PLACES - 1) * np.subtract(shape, size)).astype(int)
        for path, size in zip(paths, sizes, strict=True)
    ]


def cropped_planes(
    planes: Sequence[np.ndarray], corner: np.ndarray, size: Shape
) -> list[np.ndarray]:
    """Of 4:2:0. At an odd place, the chroma lies between two samples."""

    def part(plane: np.ndarray, top: int, left: int, step: int) -> np.ndarray:
        return plane[top // step :, left // step :][: size[0] // step, : size[1] // step]

    (top, left), (luma, *chroma) = corner, planes
    halves = (
        (part(plane, top, left, 2).astype(np.uint16) + part(plane, top + 1, left + 1, 2) + 1) // 2
        for plane in chroma
    )
    return [part(luma, top, left, 1), *halves]


def _rated(density: np.ndarray, share: np.ndarray) -> Array:
    return crop_scores(fit_map(density, _MAP, "flat"), share)
