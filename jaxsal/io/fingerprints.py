"""Fingerprints of images, which survive resizing and recompression.

One is 64 bytes: fixed random projections of a 16×16 grey thumbnail at unit contrast. Checkpoints
hold them, so none of this may change.
"""

import hashlib
from collections.abc import Iterator

import numpy as np
from PIL import Image

_SIDE, _BYTES = 16, 64
_BITS = hashlib.shake_128(b"jaxsal").digest(_BYTES * _SIDE**2 // 8)
_SIGNS = np.unpackbits(np.frombuffer(_BITS, np.uint8)).reshape(_BYTES, -1) * 2.0 - 1
# Copies lie within 0.12 of each other in this measure, and different photographs beyond 0.3.
_SAME = 0.15 * 256
SHAPE = (64, 64)


def fingerprint(pixels: np.ndarray) -> bytes:
    """Of 8-bit RGB at `SHAPE`."""
    grey = Image.fromarray(pixels).convert("F").resize((_SIDE,) * 2, Image.Resampling.BILINEAR)
    centred = np.asarray(grey, float).ravel()
    centred -= centred.mean()
    scaled = 32 * _SIGNS @ centred / np.sqrt(centred @ centred + _SIDE**2)
    return np.rint(scaled).clip(-127, 127).astype(np.int8).tobytes()


def united(*groups: bytes) -> bytes:
    """Fingerprints laid end to end, each once."""
    return np.unique(_rows(b"".join(groups)), axis=0).tobytes()


def matches(wanted: bytes, known: bytes) -> Iterator[np.ndarray]:
    """For each fingerprint in `wanted`, the indices of the `known` ones of the same image."""
    ours, theirs = (_rows(group).astype(np.float32) for group in (wanted, known))
    norms = (theirs * theirs).sum(1)
    for start in range(0, len(ours), 256):
        part = ours[start : start + 256]
        squares = (part * part).sum(1, keepdims=True) + norms - 2 * part @ theirs.T
        yield from map(np.flatnonzero, squares < _SAME**2)


def _rows(group: bytes) -> np.ndarray:
    return np.frombuffer(group, np.int8).reshape(-1, _BYTES)
