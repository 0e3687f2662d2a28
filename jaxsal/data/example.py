"""One image and what is known of where people looked in it."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsal import sphere
from jaxsal.errors import require
from jaxsal.io.files import digest
from jaxsal.io.images import Shape, map_shape, read_image, read_map, resize_panorama, resize_pixels
from jaxsal.metrics import fixation_counts
from jaxsal.settings import Projection, Target
from jaxsal.sphere.area import row_areas

_SPHERE_MAP, _LARGEST_BIN = (512, 1024), (1024, 2048)


@dataclass(frozen=True, eq=False)
class Example:
    """`fixations` are [n, 2] points (x, y) in pixels of the image, whose size is `shape`.

    Attributes:
        sigma: blurs the fixations where there is no map: pixels, or degrees on a sphere.
        observers: a number for each fixation that says whose it is, where that is known.
        dropped: how many more points lay outside the image.
    """

    name: str
    projection: Projection
    image: Path
    shape: Shape
    map: Path | None
    fixations: np.ndarray
    sigma: float
    observers: np.ndarray | None = None
    dropped: int = 0

    @cached_property
    def image_digest(self) -> str:
        return digest(self.image)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.image, self.map or self.sigma, self.fixations.tobytes())

    @property
    def is_labelled(self) -> bool:
        return bool(self.map or len(self.fixations))

    @property
    def bin_shapes(self) -> list[Shape]:
        """The shapes that a headerless map of this image may have."""
        own = map_shape(self.map) if self.map else None
        return [self.shape, own] if own else [self.shape]

    def pixels(self, shape: Shape | None = None) -> np.ndarray:
        """8-bit RGB, at its own size unless `shape` is given."""
        return read_image(self.image, shape)

    def points(self, shape: Shape) -> np.ndarray:
        """The fixations in pixels of any size."""
        return self.fixations * np.divide(shape, self.shape)[::-1]

    def counts(self, shape: Shape) -> np.ndarray:
        return fixation_counts(self.points(shape), shape)

    def seen_by(self, chosen: np.ndarray) -> "Example":
        """With only the chosen fixations for truth."""
        return dataclasses.replace(self, map=None, fixations=self.fixations[chosen], observers=None)

    def truth(self, shape: Shape | None = None) -> np.ndarray:
        """The ground-truth map, at its own size unless `shape` is given."""
        if self.map:
            values = self._saved_map()
        elif self.projection == "sphere":
            density = (self.counts(_SPHERE_MAP) / row_areas(_SPHERE_MAP)[:, None]).astype(
                np.float32
            )
            values = np.asarray(sphere.blur(density[..., None], self.sigma))[..., 0]
        else:
            values = self._blurred_fixations()
        return fit_map(values.clip(0), shape or values.shape, self.projection)

    def _saved_map(self) -> np.ndarray:
        assert self.map
        values = read_map(self.map, [self.shape])
        require(values.min() >= -1e-6 * values.max(), f"{self.map} holds negative values")
        # Salient360!'s maps are blurred by degrees, and have up to a hundred pixels for each.
        is_vast = self.map.suffix.lower() == ".bin" and len(values) > _LARGEST_BIN[0]
        return (
            fit_map(values, _LARGEST_BIN, "sphere")
            if is_vast and self.projection == "sphere"
            else values
        )

    def _blurred_fixations(self) -> np.ndarray:
        """A Gaussian on each fixated pixel; what falls outside the image is lost."""
        (y, row), (x, column) = (
            np.unique(axis, return_inverse=True) for axis in self.fixations.astype(int).T[::-1]
        )
        counts = np.zeros((len(y), len(x)))
        np.add.at(counts, (row, column), 1)
        rows, columns = (
            np.exp(-0.5 * (np.arange(size) / self.sigma) ** 2)[
                np.abs(np.arange(size) - centres[:, None])
            ]
            for size, centres in zip(self.shape, (y, x), strict=True)
        )
        return (rows.T @ counts @ columns).astype(np.float32)


class Split(NamedTuple):
    """The usable examples, the names of images without truth, and what a 360° set recorded."""

    examples: list[Example]
    skipped: list[str]
    target: Target | None = None


def fit_map(values: np.ndarray, shape: tuple[int, ...], projection: Projection) -> np.ndarray:
    """Resize a float32 map on the host."""
    resize = resize_panorama if projection == "sphere" else resize_pixels
    return values if values.shape == shape else resize(values, (shape[0], shape[1]))


def within(points: np.ndarray, shape: Shape, observers: np.ndarray | None = None) -> dict:
    """`Example`'s fields for the points that lie in the image."""
    inside = ((points >= 0) & (points < shape[::-1])).all(axis=1)
    kept = None if observers is None else observers[inside]
    return {"fixations": points[inside], "observers": kept, "dropped": int((~inside).sum())}


def onto_panorama(x: np.ndarray, y: np.ndarray, shape: Shape) -> np.ndarray:
    """Points on the right or bottom edge are on the sphere too."""
    return np.column_stack([np.where(x == shape[1], 0, x), np.where(y == shape[0], y - 1e-6, y)])
