"""Adding Google's Spherical Video V2 metadata to an MP4 file, which PyAV cannot write."""

import struct
from pathlib import Path
from typing import BinaryIO

from jaxsal.io.description import Description

_STEREO_MODES = {"top-bottom": 1, "left-right": 2}
_RIGHT_LEFT = 4
# Each box on the way to the first track's sample entry, and the bytes before its children.
_WAY = ((b"trak", 0), (b"mdia", 0), (b"minf", 0), (b"stbl", 0), (b"stsd", 8))


def add_spherical_tags(path: Path, tagged: Description) -> None:
    """The video must be the first track, and the file's index last, so that no sample moves."""
    added = _stereo(tagged) + _projection(tagged)
    if not added:
        return
    with path.open("r+b") as file:
        starts = [_seek(file, b"moov")]
        for name, preamble in _WAY:
            starts.append(_seek(file, name))
            file.read(preamble)
        for start in (*starts, file.tell()):
            file.seek(start)
            size = int.from_bytes(file.read(4))
            file.seek(start)
            file.write((size + len(added)).to_bytes(4))
        file.seek(start + size)
        rest = file.read()
        file.seek(start + size)
        file.write(added + rest)


def _seek(file: BinaryIO, wanted: bytes) -> int:
    """Go into the next box of this name, and return where it starts."""
    while True:
        start = file.tell()
        size, name = struct.unpack(">I4s", file.read(8))
        if name == wanted:
            return start
        file.seek(start + (int.from_bytes(file.read(8)) if size == 1 else size))


def _stereo(tagged: Description) -> bytes:
    mode = _STEREO_MODES.get(tagged.stereo or "")
    if mode == _STEREO_MODES["left-right"] and tagged.is_right_first:
        mode = _RIGHT_LEFT
    return _box(b"st3d", mode.to_bytes(5)) if mode else b""


def _projection(tagged: Description) -> bytes:
    if tagged.layout == "sphere":
        left, top, width, height = tagged.coverage
        bounds = top, 1 - top - height, left, 1 - left - width
        kind = _box(b"equi", struct.pack(">5I", 0, *(round(max(b, 0) * 2**32) for b in bounds)))
    elif tagged.layout == "cubemap":
        kind = _box(b"cbmp", struct.pack(">3I", 0, 0, tagged.padding))
    else:
        return b""
    pose = _box(b"prhd", struct.pack(">4i", 0, *(round(angle * 2**16) for angle in tagged.pose)))
    return _box(b"sv3d", _box(b"svhd", bytes(4) + b"jaxsal\0") + _box(b"proj", pose + kind))


def _box(name: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(content), name) + content
