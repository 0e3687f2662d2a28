"""Finding training images that also stand in a held-out split."""

from collections.abc import Sequence

import numpy as np

from jaxsal.data.example import Example
from jaxsal.data.records import Recorded

_THUMBNAIL, _SAME_LEVELS = (16, 32), 2.0


def without_copies(training: Sequence[Example], held_out: Sequence[Example]) -> list[Example]:
    """Copies byte for byte, and among published panoramas also resized or compressed anew."""
    digests = {example.image_digest for example in held_out}
    thumbnails = [_thumbnail(example) for example in held_out if _may_be_reissued(example)]

    def is_copy(example: Example) -> bool:
        if thumbnails and _may_be_reissued(example):
            own = _thumbnail(example)
            return any(np.abs(own - other).mean() < _SAME_LEVELS for other in thumbnails)
        return False

    return [e for e in training if e.image_digest not in digests and not is_copy(e)]


def _may_be_reissued(example: Example) -> bool:
    return isinstance(example, Recorded) and example.projection == "sphere"


def _thumbnail(example: Example) -> np.ndarray:
    """In grey, which JPEG keeps far better than colour."""
    return example.pixels(_THUMBNAIL) @ np.array([0.299, 0.587, 0.114])
