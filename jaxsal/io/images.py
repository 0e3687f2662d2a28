"""Reading images and maps upright, and resizing on the host, where no size costs a compile."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from jaxsal.errors import InputError, first_line, require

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
)
MAP_SUFFIXES = (".npy", *IMAGE_SUFFIXES)
# Pillow refuses more pixels than this, from the header.
MAX_PIXELS = 178_956_970

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


def image_shape(path: Path) -> Shape:
    """(height, width) as displayed, from the header."""
    with _opened(path) as image:
        return image.size if _is_sideways(image) else (image.height, image.width)


def is_panorama(shape: tuple[int, ...]) -> bool:
    """Whether an image is twice as wide as high, to within 1%."""
    return math.isclose(shape[1], 2 * shape[0], rel_tol=0.01)


def read_image(path: Path, shape: Shape | None = None) -> np.ndarray:
    """8-bit RGB, resized to `shape` if that is given. Transparency is laid over white."""
    with _opened(path) as image:
        if shape:
            # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
            height, width = shape[::-1] if _is_sideways(image) else shape
            image.draft(None, (2 * width, 2 * height))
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


def read_map(path: Path) -> np.ndarray:
    """A grey image or a two-dimensional .npy file, as float32 at its own scale."""
    if path.suffix.lower() == ".npy":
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


def _is_sideways(image: Image.Image) -> bool:
    # Pillow has already turned a TIFF's size.
    return image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with _reading(path), Image.open(path) as image:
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
