"""Photo Sphere (GPano) metadata, and panoramas that cover only part of the sphere."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsal.errors import InputError, require
from jaxsal.io.images import Shape, image_shape, read_image, read_xmp

# XMP may write a property as an attribute or as an element.
_PROPERTY = re.compile(rb"""[<\s]GPano:(\w+)\s*(?:=\s*["']|>)\s*([^"'<]*)""")
_SIZES = ("CroppedAreaImageWidth", "CroppedAreaImageHeight", "FullPanoWidth", "FullPanoHeight")


class Placement(NamedTuple):
    """Where an image lies in the whole equirectangular one, in fractions of its sides.

    `pose` is the compass heading, pitch and roll of the panorama's centre.
    """

    left: float = 0
    top: float = 0
    width: float = 1
    height: float = 1
    pose: tuple[float, float, float] = (0, 0, 0)

    @property
    def is_cropped(self) -> bool:
        return min(self.width, self.height) < 0.999

    def box(self, shape: Shape) -> tuple[int, int, Shape]:
        """The top, left and shape of the image in a whole one of `shape`."""
        top = min(round(self.top * shape[0]), shape[0] - 1)
        height = min(max(round(self.height * shape[0]), 1), shape[0] - top)
        width = min(max(round(self.width * shape[1]), 1), shape[1])
        return top, round(self.left * shape[1]), (height, width)

    def place(self, pixels: np.ndarray, shape: Shape, *, extend: bool = False) -> np.ndarray:
        """Pixels of the box's shape in a whole image: 0 elsewhere, or their edge extended."""
        top, left, (height, width) = self.box(shape)
        margin = (shape[1] - width) // 2
        pads = [(top, shape[0] - top - height), (margin, shape[1] - width - margin), (0, 0)]
        whole = np.pad(pixels, pads[: pixels.ndim], "edge" if extend else "constant")
        return np.roll(whole, left - margin, axis=1)

    def coverage(self, shape: Shape) -> np.ndarray:
        return self.place(np.ones(self.box(shape)[2], bool), shape)


def read_placement(path: Path) -> Placement | None:
    """What a file's GPano metadata says, if it says that the image is equirectangular."""
    found = {key.decode(): value.strip() for key, value in _PROPERTY.findall(read_xmp(path))}
    if not found or found.get("ProjectionType", b"equirectangular").lower() != b"equirectangular":
        return None

    def number(name: str, default: float = 0) -> float:
        try:
            value = float(found.get(name) or default)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{path}: GPano:{name} is not a number")
        return value

    rows, columns = image_shape(path)
    defaults = columns, rows, columns, columns / 2
    width, height, full_width, full_height = map(number, (f"{n}Pixels" for n in _SIZES), defaults)
    left, top = number("CroppedAreaLeftPixels"), number("CroppedAreaTopPixels")
    require(
        0 < width <= 1.01 * full_width
        and 0 <= top < top + height <= 1.01 * full_height
        and math.isclose(width / height, columns / rows, rel_tol=0.02)
        and (
            height / full_height > 0.999 or "CroppedAreaTopPixels" in found or rows * 2.02 > columns
        ),
        f"{path} is {columns}×{rows}, which its GPano metadata does not place on the sphere; "
        "correct or remove the metadata, or use --projection flat",
    )
    heading, pitch, roll = (number(f"Pose{name}Degrees") for name in ("Heading", "Pitch", "Roll"))
    fractions = left / full_width, top / full_height, width / full_width, height / full_height
    return Placement(*fractions, (heading, pitch, roll))


def read_panorama(path: Path, shape: Shape, *, extend: bool = False) -> np.ndarray:
    """The whole sphere at `shape`. What a cropped one lacks is black, or its edge extended."""
    placement = read_placement(path)
    if not (placement and placement.is_cropped):
        return read_image(path, shape)
    return placement.place(read_image(path, placement.box(shape)[2]), shape, extend=extend)
