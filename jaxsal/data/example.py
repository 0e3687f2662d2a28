"""One image and what is known of where people looked in it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from jaxsal import sphere
from jaxsal.errors import require
from jaxsal.io.files import digest
from jaxsal.io.images import Shape, read_map, resize_panorama, resize_pixels
from jaxsal.metrics import fixation_counts
from jaxsal.settings import Projection

_SPHERE_MAP = (512, 1024)


@dataclass(frozen=True, eq=False)
class Example:
    """`fixations` are [n, 2] points (x, y) in pixels of the image, whose size is `shape`.

    `sigma` blurs them where there is no map: pixels on a flat image, degrees on a sphere.
    """

    name: str
    projection: Projection
    image: Path
    shape: Shape
    map: Path | None
    fixations: np.ndarray
    sigma: float

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.image, self.map or self.sigma, self.fixations.tobytes())

    def counts(self, shape: Shape) -> np.ndarray:
        """Fixations a pixel, at any size."""
        return fixation_counts(self.fixations * np.divide(shape, self.shape)[::-1], shape)

    def truth(self, shape: Shape | None = None) -> np.ndarray:
        """The ground-truth map, at its own size unless `shape` is given."""
        if self.map:
            values = read_map(self.map)
            require(values.min() >= -1e-6 * values.max(), f"{self.map} holds negative values")
        elif self.projection == "sphere":
            density = self.counts(_SPHERE_MAP) / sphere.area_weights(_SPHERE_MAP)
            values = np.asarray(sphere.blur(density[..., None], self.sigma))[..., 0]
        else:
            values = self._blurred_fixations()
        return fit_map(values.clip(0), shape or values.shape, self.projection)

    def _blurred_fixations(self) -> np.ndarray:
        """A Gaussian on each fixated pixel; what falls outside the image is lost."""
        counts = self.counts(self.shape)
        fixated = np.flatnonzero(counts.any(axis=1)), np.flatnonzero(counts.any(axis=0))
        rows, columns = (
            np.exp(-0.5 * ((np.arange(size) - centres[:, None]) / self.sigma) ** 2)
            for size, centres in zip(self.shape, fixated, strict=True)
        )
        return (rows.T @ counts[np.ix_(*fixated)] @ columns).astype(np.float32)


def fit_map(values: np.ndarray, shape: tuple[int, ...], projection: Projection) -> np.ndarray:
    """Resize a float32 map on the host."""
    resize = resize_panorama if projection == "sphere" else resize_pixels
    return values if values.shape == shape else resize(values, (shape[0], shape[1]))
