"""What an image or video is. `jaxsal.io.describing` decides it, and all else goes by the result."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from jaxsal.choices import Projection
from jaxsal.io.colour import Colour
from jaxsal.io.resizing import Shape

Layout = Literal["flat", "sphere", "cubemap", "eac"]
Stereo = Literal["mono", "top-bottom", "left-right"]

EYES: dict[Stereo, Shape] = {"mono": (1, 1), "top-bottom": (2, 1), "left-right": (1, 2)}


class Coverage(NamedTuple):
    """Where an equirectangular image lies in the whole one, in fractions of that one's sides."""

    left: float = 0
    top: float = 0
    width: float = 1
    height: float = 1

    @property
    def is_partial(self) -> bool:
        return min(self.width, self.height) < 0.999


HALF_SPHERE = Coverage(0.25, 0, 0.5, 1)


@dataclass(frozen=True)
class Description:
    """`layout` and `stereo` are None while only metadata has spoken, and it has not said.

    Attributes:
        shape: of the whole frame, upright.
        layout: flat, equirectangular ("sphere"), or six plain or equi-angular faces in 3×2.
        pose: the compass heading, pitch and roll of the panorama's centre, in degrees.
        padding: the pixels around each face of a cubemap.
        orientation: how the stored pixels are turned and mirrored, as EXIF numbers it.
        reason: why it is taken so, in words.
        doubt: what is wrong with the metadata, if it cannot be followed as it stands.
        is_right_first: whether the right eye comes first.
    """

    shape: Shape
    layout: Layout | None = None
    stereo: Stereo | None = None
    coverage: Coverage = Coverage()  # noqa: RUF009
    pose: tuple[float, float, float] = (0, 0, 0)
    padding: int = 0
    orientation: int = 1
    colour: Colour = Colour()  # noqa: RUF009
    reason: str = ""
    doubt: str = ""
    is_right_first: bool = field(default=False, repr=False)  # Checksums go by the repr.

    @property
    def projection(self) -> Projection:
        """Of its maps, which on the sphere are always whole and equirectangular."""
        return "flat" if self.layout == "flat" else "sphere"

    @property
    def eyes(self) -> Shape:
        """How many views lie above and beside each other."""
        return EYES[self.stereo or "mono"]

    @property
    def eye_shape(self) -> Shape:
        return max(self.shape[0] // self.eyes[0], 1), max(self.shape[1] // self.eyes[1], 1)

    @property
    def is_plain(self) -> bool:
        """Whether the frame and its maps have one geometry."""
        is_whole = self.layout in ("flat", "sphere") and not self.coverage.is_partial
        return is_whole and self.eyes == (1, 1)

    @property
    def is_tilted(self) -> bool:
        return self.projection == "sphere" and max(map(abs, self.pose[1:])) > 0.5

    def map_shape(self, sphere_width: int = 2**31) -> Shape:
        """A flat eye's own shape, or the whole sphere at the eye's resolution, up to a width."""
        if self.layout == "flat":
            return self.eye_shape
        share = self.coverage.width if self.layout == "sphere" else 3 / 4
        height = max(min(round(self.eye_shape[1] / share), sphere_width) // 2, 1)
        if self.is_plain and abs(self.shape[1] / self.shape[0] - 2) <= 0.02:
            return min(self.shape[0], sphere_width // 2), min(self.shape[1], sphere_width)
        return height, 2 * height

    def __str__(self) -> str:
        parts = [self.reason, *[f"{self.stereo} stereo"] * (self.eyes != (1, 1))]
        if self.coverage.is_partial:
            parts.append(f"{360 * self.coverage.width:.0f}°×{180 * self.coverage.height:.0f}°")
        return f"{self.layout} ({', '.join(parts)})"


def displayed_shape(shape: Shape, orientation: int) -> Shape:
    """From the stored shape, and the other way round."""
    return shape[::-1] if orientation > 4 else shape


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    down = -1 if orientation in (3, 4, 7, 8) else 1
    return np.ascontiguousarray(pixels[::down, :: -1 if orientation in (2, 3, 6, 7) else 1])
