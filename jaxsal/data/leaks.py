"""Keeping what a model learned from apart from what it is scored on."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from jaxsal.data.example import Example
from jaxsal.io.fingerprints import matches
from jaxsal.threads import in_threads

_THUMBNAIL, _SAME_LEVELS = (32, 32), 16


def fingerprints_of(examples: Sequence[Example]) -> bytes:
    return b"".join(in_threads(lambda example: example.fingerprint, examples))


def unknown_to(examples: Sequence[Example], fingerprints: bytes) -> list[Example]:
    """The examples whose images are not among those, at any size or quality."""
    if not fingerprints:
        return list(examples)
    found = matches(fingerprints_of(examples), fingerprints)
    return [example for example, same in zip(examples, found, strict=True) if not len(same)]


def without_copies(examples: Sequence[Example], others: Sequence[Example]) -> list[Example]:
    """With both images at hand, one that differs in a detail, as in a search task, is no copy."""

    @cache
    def thumbnail(example: Example) -> np.ndarray:
        return example.pixels(_THUMBNAIL) @ np.array([0.299, 0.587, 0.114], np.float32)

    def is_copy(example: Example, other: Example) -> bool:
        return bool(np.abs(thumbnail(example) - thumbnail(other)).max() < _SAME_LEVELS)

    found = zip(examples, matches(fingerprints_of(examples), fingerprints_of(others)), strict=True)
    return [e for e, alike in found if not any(is_copy(e, others[index]) for index in alike)]
