"""Reading images and maps upright, and resizing on the host, where no size costs a compile."""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from jaxsal.errors import InputError, first_line, require
from jaxsal.io import radiance  # noqa: F401

Shape = tuple[int, int]

IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".bmp",
    ".tif",
    ".tiff",
    ".gif",
    ".avif",
    ".ppm",
    ".pgm",
    ".hdr",
)
MAP_SUFFIXES = (".npy", ".bin", *IMAGE_SUFFIXES)
_SIZE_IN_NAME = re.compile(r"_(\d+)x(\d+)(_32b)?$", re.IGNORECASE)
MAX_PIXELS = 500_000_000

# Pillow refuses twice its limit, from the header. Its default is below a phone's 200 megapixels.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


def image_shape(path: Path) -> Shape:
    """(height, width) as displayed, from the header."""
    with _opened(path) as image:
        return image.size if _is_sideways(image) else (image.height, image.width)


def read_xmp(path: Path) -> bytes:
    with _opened(path) as image:
        return bytes(image.info.get("xmp") or b"")


def fit_within(shape: Shape, side: int) -> Shape:
    """`shape`, shrunk if its longer side is above `side`."""
    height, width = (max(round(length * min(side / max(shape), 1)), 1) for length in shape)
    return height, width


def is_panorama(shape: tuple[int, ...]) -> bool:
    """Whether an image is twice as wide as high, to within 1%."""
    return math.isclose(shape[1], 2 * shape[0], rel_tol=0.01)


def read_image(path: Path | BinaryIO, shape: Shape | None = None) -> np.ndarray:
    """8-bit RGB, resized to `shape` if that is given. Transparency is laid over white."""
    with _opened(path) as image:
        if shape:
            # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
            height, width = shape[::-1] if _is_sideways(image) else shape
            spare = 2 if max(shape) < 2048 else 1  # A large result cannot afford the memory.
            image.draft(None, (spare * width, spare * height))
        ImageOps.exif_transpose(image, in_place=True)
        require(image.mode != "F", f"{path} holds floating-point pixels; save it with 8 or 16 bits")
        if image.mode.startswith("I"):
            image = Image.fromarray(
                np.rint(np.asarray(image).clip(0, 65535) / 257).astype(np.uint8)
            )
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        image = image if image.mode == "RGB" else image.convert("RGB")
        return np.asarray(image.resize(shape[::-1], Image.Resampling.BILINEAR) if shape else image)


def map_stem(path: Path) -> str:
    """The name that pairs a map with its image, without the size that a .bin may have in it."""
    return (
        _SIZE_IN_NAME.sub("", path.stem) if path.suffix.lower() == ".bin" else path.stem
    ).lower()


def map_shape(path: Path) -> Shape | None:
    """From a map's header or, for a .bin, from its name."""
    if path.suffix.lower() == ".bin":
        size = _SIZE_IN_NAME.search(path.stem)
        return (int(size[2]), int(size[1])) if size else None
    return np.load(path, "r").shape[:2] if path.suffix.lower() == ".npy" else image_shape(path)


def read_map(path: Path, bin_shapes: Sequence[Shape] = ()) -> np.ndarray:
    """A grey image, a two-dimensional .npy or a .bin, as float32 at its own scale.

    A .bin is bare little-endian float32, in the shape that its name gives or one of `bin_shapes`.
    """
    if path.suffix.lower() == ".bin":
        values = _read_bin(path, [named] if (named := map_shape(path)) else bin_shapes)
    elif path.suffix.lower() == ".npy":
        with _reading(path):
            values = np.load(path).astype(np.float32)
    else:
        with _opened(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            is_grey = image.mode in ("L", "F") or image.mode.startswith("I")
            values = np.asarray(image if is_grey else image.convert("RGB"), np.float32)
    if values.ndim == 3 and values.shape[-1] in (1, 3):
        require(
            np.ptp(values, axis=-1).max() <= 0.05 * np.abs(values).max(),
            f"{path} is in colour; a map must be grey",
        )
        values = values.mean(axis=-1)
    require(values.ndim == 2 and values.size, f"{path} has shape {list(values.shape)}, not [h, w]")
    require(np.isfinite(values).all(), f"{path} holds NaN or infinite values")
    return values


def resize_pixels(image: np.ndarray, shape: Shape) -> np.ndarray:
    """Bilinear, antialiased resizing of 8-bit RGB or of a float32 map."""
    return np.asarray(Image.fromarray(image).resize(shape[::-1], Image.Resampling.BILINEAR))


def resize_panorama(values: np.ndarray, shape: Shape) -> np.ndarray:
    """`resize_pixels` for an equirectangular map, whose left and right edges meet."""
    height, width = values.shape
    margin = math.ceil(width / shape[1]) + 1
    wrapped = Image.fromarray(np.pad(values, [(0, 0), (margin, margin)], "wrap"))
    box = (margin, 0, margin + width, height)
    return np.asarray(wrapped.resize(shape[::-1], Image.Resampling.BILINEAR, box))


def _read_bin(path: Path, shapes: Sequence[Shape]) -> np.ndarray:
    size = path.stat().st_size
    fitting = [shape for shape in shapes if 4 * math.prod(shape) == size]
    expected = " or ".join(dict.fromkeys(f"{width}×{height}" for height, width in shapes))
    require(
        fitting,
        f"{path} has {size:,} bytes, which is not {expected or 'a known size'} in float32; "
        "give another size in the name, as in NAME_2048x1024.bin",
    )
    return np.fromfile(path, "<f4").reshape(fitting[0])


def _is_sideways(image: Image.Image) -> bool:
    # Pillow has already turned a TIFF's size.
    return image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


@contextmanager
def _opened(path: Path | BinaryIO) -> Iterator[Image.Image]:
    with _reading(path if isinstance(path, Path) else Path(path.name)), Image.open(path) as image:
        yield image


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"no such file: {path}") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"cannot read {path}: not an image in a supported format") from None
    except Image.DecompressionBombError:
        raise InputError(f"cannot read {path}: more than {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from None
