"""Whether an image is flat or a panorama, and so what its map looks like."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from jaxsal.data.example import fit_map
from jaxsal.errors import require
from jaxsal.io.images import Shape, image_shape, is_panorama
from jaxsal.io.panoramas import Placement, read_placement
from jaxsal.settings import Projection
from jaxsal.sphere.area import row_areas

SPHERE_WIDTH = 2048


class Framing(NamedTuple):
    """A map's projection and shape, and in words why it has them."""

    projection: Projection
    shape: Shape
    reason: str
    placement: Placement = Placement()
    whole_width: int = 0  # Of a panorama, were it not cropped.

    def density(self, values: np.ndarray) -> np.ndarray:
        """A map of any size and scale as a density of this shape."""
        # A model that sees nothing, as in a blank image, says that any place is as likely.
        values = fit_map(
            values if values.any() else np.ones_like(values), self.shape, self.projection
        )
        if self.placement.is_cropped:
            covered = self.placement.coverage(self.shape)
            values = values * covered if values[covered].any() else covered.astype(np.float32)
        area = row_areas(self.shape) if self.projection == "sphere" else 1
        return values / np.float32(np.sum(values.sum(axis=1, dtype=float) * area))


def choose_framing(
    image: Path | np.ndarray,
    projection: Projection | Literal["auto"] = "auto",
    sphere_width: int = SPHERE_WIDTH,
) -> Framing:
    if isinstance(image, np.ndarray):
        return frame_shape(image.shape[:2], projection, sphere_width)
    placement = None if projection == "flat" else read_placement(image)
    return frame_shape(image_shape(image), projection, sphere_width, placement, image)


def frame_shape(
    shape: Shape,
    projection: Projection | Literal["auto"],
    sphere_width: int,
    placement: Placement | None = None,
    name: object = "the image",
) -> Framing:
    require(projection in ("auto", "flat", "sphere"), f"no such projection: {projection!r}")
    require(sphere_width >= 2, f"a sphere map cannot be {sphere_width} pixels wide")
    height, width = shape
    if projection == "flat":
        return Framing("flat", shape, "as asked")
    if placement and placement.is_cropped:
        whole = round(width / placement.width)
        height = max(min(whole, sphere_width) // 2, 1)
        reason = (
            f"GPano metadata, cropped to {360 * placement.width:.0f}°×{180 * placement.height:.0f}°"
        )
        return Framing("sphere", (height, 2 * height), reason, placement, whole)
    if placement or is_panorama(shape):
        reason = "GPano metadata" if placement else "2:1 shape"
        fitted = min(height, sphere_width // 2), min(width, sphere_width)
        return Framing("sphere", fitted, reason, placement or Placement(), width)
    require(
        projection == "auto",
        f"{name} is {width}×{height} and has no GPano metadata; "
        "a 360° map needs an equirectangular panorama, twice as wide as high",
    )
    return Framing("flat", shape, f"no GPano metadata, and {width}×{height} is not 2:1")
