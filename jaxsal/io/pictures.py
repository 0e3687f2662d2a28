"""Writing maps as arrays and pictures."""

import errno
import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

_SOFTWARE, _LONGEST_JPEG = "jaxsal", 65_500
_HEADER, _ROW_ABOVE = 33, 0x20  # A PNG's first bytes, and libpng's number for that filter.
# Heat from dark violet through red to pale yellow.
_HEAT = np.array([[20, 10, 60], [120, 30, 110], [220, 70, 50], [250, 170, 30], [255, 255, 190]])


def write_array(path: Path, values: np.ndarray) -> None:
    # Not `np.save`, whose error on a full disk does not say so.
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(values))
        file.write(np.ravel(values, "A").data)


@contextmanager
def stack_writer(path: Path) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that adds a map to an .npy of float32 [count, height, width]."""
    with path.open("wb") as file:
        count = 0

        def add(values: np.ndarray) -> None:
            nonlocal count
            count += 1
            # NumPy pads a header so that its first axis can grow in place.
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, *values.shape)}
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, header)
            file.seek(0, os.SEEK_END)
            file.write(values.astype("<f4").tobytes())

        yield add


def write_map(path: Path, values: np.ndarray) -> None:
    """A 16-bit grey PNG with the maximum at white; 8 bits would lose the tails that KLD reads."""
    from imagecodecs import png_encode  # Pillow tries every filter, and takes four times as long.

    levels = np.rint(65535 * unit_peak(values)).astype(np.uint16, order="C")
    content = png_encode(levels, level=1, filter=_ROW_ABOVE, strategy=zlib.Z_RLE)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content[:_HEADER])
        PngImagePlugin.putchunk(file, b"tEXt", f"Software\0{_SOFTWARE}".encode())
        file.write(content[_HEADER:])


def is_our_map(path: Path) -> bool:
    """Whether `write_map` wrote this file."""
    with path.open("rb") as file:
        return f"tEXtSoftware\0{_SOFTWARE}".encode() in file.read(128)


def write_picture(path: Path, image: np.ndarray) -> None:
    if max(image.shape) > _LONGEST_JPEG:
        raise OSError(errno.EFBIG, f"a JPEG holds at most {_LONGEST_JPEG:,} pixels a side")
    # Not imageio, whose search for plug-ins takes as long as the encoding.
    Image.fromarray(image).save(content := io.BytesIO(), "JPEG", quality=90)
    path.write_bytes(content.getvalue())


def overlay(image: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The map as heat over 8-bit RGB of the same size."""
    return tinted(image, heat(values))


def heat(values: np.ndarray) -> np.ndarray:
    """The map as RGBA, more opaque where it is higher."""
    levels = (255 * unit_peak(values - min(values.min(), 0))).astype(np.uint8)
    return _heat_table().take(levels)[..., None].view(np.uint8)


@cache
def _heat_table() -> np.ndarray:
    """Each colour as one word, which is looked up faster than four bytes."""
    level = np.linspace(0, 1, 256)
    colours = [np.interp(level, np.linspace(0, 1, len(_HEAT)), channel) for channel in _HEAT.T]
    table = np.column_stack([*colours, 255 * (0.3 + 0.45 * level)]).astype(np.uint8)
    return table.view(np.uint32).ravel()


def tinted(image: np.ndarray, rgba: np.ndarray) -> np.ndarray:
    blended, tint = Image.fromarray(image), Image.fromarray(rgba)
    blended.paste(tint, mask=tint)
    return np.asarray(blended)


def unit_peak(values: np.ndarray) -> np.ndarray:
    """Scale to a maximum of 1; an empty map stays 0."""
    return values / (values.max() or 1)
