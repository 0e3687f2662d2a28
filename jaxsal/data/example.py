"""One image and what is known of where people looked in it."""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxsal import sphere
from jaxsal.choices import Projection, Target
from jaxsal.errors import require
from jaxsal.io import fingerprints, layouts
from jaxsal.io.description import Description
from jaxsal.io.files import digest
from jaxsal.io.images import Picture
from jaxsal.io.maps import map_shape, read_map
from jaxsal.io.resizing import Shape, fit_map
from jaxsal.metrics import fixation_counts
from jaxsal.sphere.area import row_areas

Arrays = dict[str, np.ndarray]

_SPHERE_MAP, _LARGEST_BIN = (512, 1024), (1024, 2048)


@dataclass(frozen=True, eq=False)
class Example:
    """One image and where people looked in it. A panorama is given whole, level and for one eye.

    Attributes:
        name: what reports call it.
        projection: "flat" or "sphere".
        image: its file.
        shape: its (height, width) in pixels.
        map: the file of its ground-truth map, if there is one.
        fixations: [n, 2] points (x, y) in pixels of `shape`, from the top-left corner.
        sigma: blurs the fixations where there is no map: pixels, or degrees on a sphere.
        observers: a number for each fixation that says whose it is, where that is known.
        dropped, lost: how many more points lay outside the image, and at (0, 0).
        stored: how the file lays the image out, if not plainly.
    """

    name: str
    projection: Projection
    image: Path
    shape: Shape
    map: Path | None = None
    fixations: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    sigma: float = 0
    observers: np.ndarray | None = None
    dropped: int = 0
    lost: int = 0
    stored: Description | None = None

    @cached_property
    def fingerprint(self) -> bytes:
        """Of the image, alike for its resized and recompressed copies."""
        return fingerprints.fingerprint(self._picture().pixels(fingerprints.SHAPE))

    @cached_property
    def checksum(self) -> str:
        """Of all that the example is made from."""
        parts = self.image, self.map or self.sigma, self.fixations.tobytes()
        return digest(*parts, *filter(None, [self.stored]))

    @property
    def is_labelled(self) -> bool:
        return bool(self.map or len(self.fixations))

    @property
    def bin_shapes(self) -> list[Shape]:
        """The shapes that a headerless map of this image may have."""
        own = map_shape(self.map) if self.map else None
        return [self.found.shape, *filter(None, [own])]

    def pixels(self, shape: Shape | None = None) -> np.ndarray:
        """8-bit RGB, at its own size unless `shape` is given."""
        read, found = self._picture().pixels, self.found
        return layouts.levelled(
            layouts.unpacked(read, found, shape or self.shape, extend=True), found
        )

    def placed(self, values: np.ndarray) -> np.ndarray:
        """A map of the image's file, put where `pixels` puts the image."""
        return layouts.levelled(layouts.unpacked_map(values, self.found), self.found)

    def covered(self, shape: Shape) -> np.ndarray | None:
        """The part of the sphere that a cropped panorama shows."""
        inside = layouts.covered(self.found, shape)
        return (
            None
            if inside is None
            else layouts.levelled(inside.astype(np.float32), self.found) > 0.5
        )

    def arrays(self, shape: Shape | None, map_shape: Shape, *, mirror: bool = False) -> Arrays:
        """The "image" in 8 bits, and at `map_shape` the "truth" and the counts of "fixations"."""
        arrays = {
            "image": self.pixels(shape),
            "truth": self.truth(map_shape),
            "fixations": self.counts(map_shape).clip(0, 2**16 - 1).astype(np.uint16),
        }
        return {name: array[:, :: -1 if mirror else 1] for name, array in arrays.items()}

    def points(self, shape: Shape) -> np.ndarray:
        """The fixations in pixels of any size."""
        return self.fixations * np.divide(shape, self.shape)[::-1]

    def counts(self, shape: Shape) -> np.ndarray:
        """How many fixations fall in each pixel of any size."""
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

    @property
    def found(self) -> Description:
        return self.stored or Description(self.shape, self.projection, "mono")

    def _picture(self) -> Picture:
        return Picture(self.image)

    def _saved_map(self) -> np.ndarray:
        assert self.map
        values = self.placed(read_map(self.map, [self.found.shape]))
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
    """One split of a data set.

    Attributes:
        examples: the images that have truth.
        skipped: the names of those that have none, or are in a format that is not read.
        target: what a published 360° set recorded, "gaze" or "head".
    """

    examples: list[Example]
    skipped: list[str]
    target: Target | None = None


def rotated(arrays: Arrays, turn: float) -> Arrays:
    """A panorama's `Example.arrays`, moved right by this fraction of their widths."""
    return {name: np.roll(x, round(turn * x.shape[1]), 1) for name, x in arrays.items()}


def is_within(points: np.ndarray, shape: Shape) -> Any:
    return ((points >= 0) & (points < shape[::-1])).all(axis=1)


def within(points: np.ndarray, shape: Shape, observers: np.ndarray | None = None) -> dict[str, Any]:
    """`Example`'s fields for the points that lie in the image."""
    inside = is_within(points, shape)
    kept = None if observers is None else observers[inside]
    return {"fixations": points[inside], "observers": kept, "dropped": int((~inside).sum())}


def onto_panorama(x: np.ndarray, y: np.ndarray, shape: Shape) -> np.ndarray:
    """Points on the right or bottom edge are on the sphere too."""
    return np.column_stack([np.where(x == shape[1], 0, x), np.where(y == shape[0], y - 1e-6, y)])
