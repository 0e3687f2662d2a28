"""Radiance .hdr files, as tone-mapped images."""

import re
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from jaxsal.io.colour import tone_map

_SIZE = re.compile(rb"\n\n-Y (\d+) \+X (\d+)\n")


class RadianceFile(ImageFile.ImageFile):
    format = "RADIANCE"

    def _open(self) -> None:
        assert self.fp
        if not (size := _SIZE.search(self.fp.read(2**14))):
            raise SyntaxError("no Radiance header with rows from the top")
        self._size, self._mode, self._start = (int(size[2]), int(size[1])), "RGB", size.end()

    def load(self) -> Any:
        from imagecodecs import rgbe_decode

        if self._start and self.fp:
            self.fp.seek(self._start)
            radiance = np.empty((self.height, self.width, 3), np.float32)
            try:
                rgbe_decode(self.fp.read(), header=False, rle=True, out=radiance)
            except RuntimeError:
                raise OSError("its pixels are damaged or cut short") from None
            self.im, self._start = Image.fromarray(tone_map(radiance)).im, 0
        return Image.Image.load(self)
