"""Reading an image, from wherever it comes, as upright 8-bit sRGB."""

import io
import os
import re
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from jaxsal.errors import InputError, first_line, require
from jaxsal.image.checks import checked_pixels
from jaxsal.io.colour import Colour, opaque, to_8_bits, to_srgb
from jaxsal.io.content import grey_sample
from jaxsal.io.description import Description, displayed_shape, upright
from jaxsal.io.gpano import with_gpano
from jaxsal.io.radiance import RadianceFile
from jaxsal.io.resizing import Shape, fit_within, resize_pixels

ImageSource = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | np.ndarray

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".bmp", ".tif", ".tiff", ".gif", ".ppm", ".pgm", ".pbm", ".pnm", ".hdr"),
)
MAX_PIXELS = 500_000_000
_HEIF = re.compile(rb".{4}ftyp(hei[cxms]|hev[cxms]|m[is]f1)", re.DOTALL)
_CODE_POINTS = re.compile(rb"colrnclx\0(.)\0(.)|\0\0\0\x04cICP(.)(.)", re.DOTALL)
_PLANAR = ExifTags.Base.PlanarConfiguration
_limit = threading.Lock()


class Picture:
    """A file, its bytes, a file object, a PIL image or an array.

    Attributes:
        name: what messages call it.
        tagged: what its metadata says that it is.
    """

    def __init__(self, source: Any, name: object = None):
        if isinstance(source, Image.Image) and getattr(source, "tile", None) and not source.tell():
            # Still as it was opened, so its file can be read at a reduced size.
            path = getattr(source, "filename", "")
            source = path if os.path.isfile(path) else source  # noqa: PTH113
        source = Path(source) if isinstance(source, str | os.PathLike) else source
        self.name = name or (source if isinstance(source, Path) else "the image")
        source = source.read() if hasattr(source, "read") else source
        self._source = bytes(source) if isinstance(source, bytearray | memoryview) else source
        self._decoded: Image.Image | None = None
        if not isinstance(self._source, Path | bytes | Image.Image):
            self._source = _rgb(source)
            self.tagged = Description(self._source.shape[:2])
            return
        with self.opened() as image:
            orientation = _orientation(image)
            shape = displayed_shape((image.height, image.width), orientation)
            plain = Description(shape, orientation=orientation, colour=self._colour(image))
            self.tagged = with_gpano(plain, image.info.get("xmp") or b"")
            # A PNG's EXIF may follow its pixels, which are then read already.
            if image.format == "PNG" and not getattr(image, "tile", None):
                self._decoded = self._plain(image)

    def pixels(self, shape: Shape | None = None) -> np.ndarray:
        """RGB, resized to `shape` if that is given. An array of floats stays one."""
        shape = shape or self.tagged.shape
        if isinstance(self._source, np.ndarray):
            return resize_pixels(self._source, shape)
        height, width = displayed_shape(shape, self.tagged.orientation)
        image = self._decode((height, width))
        if image.size != (width, height):
            image = image.resize((width, height), Image.Resampling.BILINEAR)
        return upright(to_srgb(image, self.tagged.colour), self.tagged.orientation)

    def samples(self) -> list[Image.Image]:
        """The picture in grey, to judge its projection by."""
        if isinstance(self._source, np.ndarray):
            shown = self._source
            shown = shown if shown.dtype == np.uint8 else (255 * shown.clip(0, 1)).astype(np.uint8)
            return [grey_sample(Image.fromarray(shown))]
        # At the size that the models will ask for, so that it is decoded once.
        stored = displayed_shape(self.tagged.shape, self.tagged.orientation)
        grey = grey_sample(self._decode(fit_within(stored, 1280)))
        if self.tagged.orientation == 1:
            return [grey]
        return [Image.fromarray(upright(np.asarray(grey), self.tagged.orientation))]

    @contextmanager
    def opened(self) -> Iterator[Image.Image]:
        """The image as it is stored. Whatever goes wrong with it is an `InputError`."""
        with reading(self.name):
            if isinstance(self._source, Image.Image):
                yield self._source
            else:
                with self._file() as file:
                    yield _identified(file, self.name)

    def _file(self) -> BinaryIO:
        source = self._source
        return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)

    def _colour(self, image: Image.Image) -> Colour:
        profile = image.info.get("icc_profile")
        if image.format in ("PNG", "AVIF", "HEIF") and image is not self._source:
            with self._file() as file:
                found = _CODE_POINTS.search(file.read(2**14))
            # In a PNG the code points overrule the profile.
            if found and (image.format == "PNG" or not profile):
                return Colour(b"", *(ord(point) for point in found.groups() if point))
        return Colour(profile if isinstance(profile, bytes) else b"")

    def _decode(self, shape: Shape) -> Image.Image:
        """In RGB, grey or CMYK, and large enough for `shape`. The last one is kept."""
        whole = displayed_shape(self.tagged.shape, self.tagged.orientation)
        image = self._decoded
        if image is None or np.less(image.size[::-1], np.minimum(shape, whole)).any():
            with self.opened() as opened:
                if opened is not self._source:
                    # A JPEG decodes several times faster at a half, a quarter or an eighth.
                    spare = 2 if max(shape) < 1024 else 1  # A large result is sharp enough without.
                    opened.draft(None, (spare * shape[1], spare * shape[0]))
                load(opened)
                image = self._decoded = self._plain(opened)
        return image

    def _plain(self, image: Image.Image) -> Image.Image:
        require(image.mode != "F", f"{self.name} holds floats; save it with 8 or 16 bits")
        if image.mode.startswith("I"):
            image = Image.fromarray(to_8_bits(np.asarray(image).clip(0, 65535)))
        elif image is not self._source and _needs_low_bytes(image):
            image = self._in_full_depth(image)
        if image.has_transparency_data:
            return opaque(image)
        return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")

    def _in_full_depth(self, image: Image.Image) -> Image.Image:
        from imagecodecs import png_decode, tiff_decode

        with self._file() as file:
            deep = (png_decode if image.format == "PNG" else tiff_decode)(file.read())
            file.seek(0)
            tags = getattr(_identified(file, self.name), "tag_v2", {})
        if deep.dtype != np.uint16 or deep.ndim != 3 or 2 in deep.shape[::2]:
            return image
        deep = np.moveaxis(deep, 0, -1) if tags.get(_PLANAR) == 2 else deep
        pixels = np.dstack([to_8_bits(deep[..., :3]), (deep[..., 3:4] >> 8).astype(np.uint8)])
        # Pillow would have turned a TIFF.
        return Image.fromarray(upright(pixels, tags.get(ExifTags.Base.Orientation, 1)))


def read_image(source: ImageSource, shape: Shape | None = None) -> np.ndarray:
    return Picture(source).pixels(shape)


def load(image: Image.Image) -> None:
    """Pillow holds some formats to its own limit, or half of it, so that is lifted meanwhile."""
    limit = Image.MAX_IMAGE_PIXELS
    is_past = limit and 2 * image.width * image.height >= limit
    with _without_limit() if is_past else nullcontext():
        image.load()


@contextmanager
def reading(name: object) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except FileNotFoundError:
        raise InputError(f"no such file: {name}") from None
    except Exception as error:  # A damaged file can make a decoder raise anything.
        raise InputError(f"cannot read {name}: {first_line(error)}") from None


@contextmanager
def _without_limit() -> Iterator[None]:
    with _limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _identified(file: BinaryIO, name: object) -> Image.Image:
    """`Image.open`, but under our limit and with two more formats, which are not set for all."""
    for opener in _openers(file.read(16)):
        with suppress(SyntaxError, IndexError, TypeError, struct.error):
            file.seek(0)
            # These two fill their pixels as they open, and so stay under Pillow's limit.
            is_eager = getattr(opener, "format", "") in ("GIF", "ICO")
            with nullcontext() if is_eager else _without_limit():
                image = opener(file, "")
            require(
                image.width * image.height <= MAX_PIXELS,
                f"cannot read {name}: more than {MAX_PIXELS:,} pixels",
            )
            return image
    raise InputError(f"cannot read {name}: not an image in a supported format")


def _openers(start: bytes) -> Iterator[Any]:
    if start.startswith(b"#?R"):
        yield RadianceFile
    for import_formats in (Image.preinit, Image.init):  # The common ones first.
        import_formats()
        for opener, accepts in list(Image.OPEN.values()):
            # Text is a warning that the format's library is missing.
            if (
                accepts
                and len(start) == 16
                and (fit := accepts(start))
                and not isinstance(fit, str)
            ):
                yield opener
    if _HEIF.match(start):
        from pi_heif import HeifImageFile

        yield HeifImageFile
    yield from (Image.OPEN[kind][0] for kind in ("PPM", "TGA"))


def _needs_low_bytes(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, and misreads such a TIFF in planes."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "TIFF"):
        return False
    sample = np.asarray(image.resize((64, 64), Image.Resampling.NEAREST))[..., :3]
    return bool(sample.max() < 64) or getattr(image, "tag_v2", {}).get(_PLANAR) == 2


def _orientation(image: Image.Image) -> int:
    # Pillow turns a TIFF itself. Tags that cannot be parsed say nothing about the picture.
    with suppress(SyntaxError, ValueError, TypeError, struct.error):
        found = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation)
        if found and found in range(1, 9):
            return int(found)
    return 1


def _rgb(array: Any) -> np.ndarray:
    pixels = np.asarray(array)
    require(pixels.ndim < 4, f"expected one image [height, width, 3], not {list(pixels.shape)}")
    pixels = checked_pixels(np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels)
    if pixels.dtype == np.uint16:
        return to_8_bits(pixels)
    return pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32, copy=False)
