"""Writing maps as arrays and pictures."""

from contextlib import suppress
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from PIL import Image, PngImagePlugin

from jaxsal.io.files import atomic

_SOFTWARE = "jaxsal"
# Heat from dark violet through red to pale yellow.
_HEAT = np.array([[20, 10, 60], [120, 30, 110], [220, 70, 50], [250, 170, 30], [255, 255, 190]])


def write_array(path: Path, values: np.ndarray) -> None:
    with atomic(path) as scratch:
        np.save(scratch, values)


def write_map(path: Path, values: np.ndarray) -> None:
    """A 16-bit grey PNG with the maximum at white; 8 bits would lose the tails that KLD reads."""
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", _SOFTWARE)
    levels = np.rint(65535 * unit_peak(values)).astype(np.uint16)
    with atomic(path) as scratch:
        iio.imwrite(scratch, levels, compress_level=1, pnginfo=mark)


def is_our_map(path: Path) -> bool:
    """Whether `write_map` wrote this file, so that replacing it loses nothing."""
    with suppress(OSError), Image.open(path) as image:
        return image.info.get("Software") == _SOFTWARE
    return False


def write_overlay(path: Path, image: np.ndarray, values: np.ndarray) -> None:
    """The map as heat over 8-bit RGB of the same size."""
    level = np.linspace(0, 1, 256)
    heat = np.stack([np.interp(level, np.linspace(0, 1, len(_HEAT)), c) for c in _HEAT.T], axis=-1)
    table = np.column_stack([heat, 255 * (0.3 + 0.45 * level)]).astype(np.uint8)
    tint = Image.fromarray(table[(255 * unit_peak(values)).astype(np.uint8)])
    blended = Image.fromarray(image)
    blended.paste(tint, mask=tint)
    with atomic(path) as scratch:
        iio.imwrite(scratch, np.asarray(blended), quality=90)


def unit_peak(values: np.ndarray) -> np.ndarray:
    """Scale to a maximum of 1; an empty map stays 0."""
    return values / (values.max() or 1)
