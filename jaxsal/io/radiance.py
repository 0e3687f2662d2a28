"""Radiance .hdr files as tone-mapped images. Importing this teaches Pillow the format."""

import re
from typing import Any

import numpy as np
from PIL import Image, ImageFile

_SIZE = re.compile(rb"\n\n-Y (\d+) \+X (\d+)\n")
_MIDDLE_GREY = 0.18


def tone_map(radiance: np.ndarray) -> np.ndarray:
    """8-bit RGB by the global operator of Reinhard et al. (2002); the exposure does not matter."""
    light = radiance @ np.array([0.2126, 0.7152, 0.0722], np.float32)
    lit = light[light > 0]
    gain = _MIDDLE_GREY / np.exp(np.log(lit).mean()) if lit.size else 1
    mapped = radiance * (gain / (1 + gain * light))[..., None]
    return np.rint(255 * mapped.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)


class _RadianceFile(ImageFile.ImageFile):
    format = "RADIANCE"

    def _open(self) -> None:
        assert self.fp
        if not (size := _SIZE.search(self.fp.read(2**14))):
            raise SyntaxError("no Radiance header with rows from the top")
        self._size, self._mode = (int(size[2]), int(size[1])), "RGB"
        self.tile = [ImageFile._Tile("radiance", (0, 0, *self.size), size.end(), None)]


class _RadianceDecoder(ImageFile.PyDecoder):
    _pulls_fd = True

    def decode(self, buffer: Any) -> tuple[int, int]:
        from imagecodecs import rgbe_decode

        assert self.fd
        radiance = np.empty((self.state.ysize, self.state.xsize, 3), np.float32)
        try:
            rgbe_decode(self.fd.read(), header=False, rle=True, out=radiance)
        except RuntimeError:
            raise OSError("its pixels are damaged or cut short") from None
        self.set_as_raw(tone_map(radiance).tobytes())
        return -1, 0


Image.register_open(_RadianceFile.format, _RadianceFile, lambda start: start.startswith(b"#?R"))
Image.register_decoder("radiance", _RadianceDecoder)
