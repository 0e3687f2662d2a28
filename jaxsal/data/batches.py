"""Batches through Grain."""

from collections.abc import Iterator
from typing import Any

import grain

from jaxsal.data.prepared import Arrays, Prepared

_READING = grain.ReadOptions(num_threads=4, prefetch_buffer_size=4)


def training_batches(source: Prepared, size: int, seed: int, steps: range) -> Iterator[Arrays]:
    """The batches of `steps` in an endless reshuffled stream; each depends only on its number."""
    stream = grain.MapDataset.source(source).shuffle(seed).repeat().batch(size)
    return _read(grain.MapDataset.range(steps.start, steps.stop).map(stream.__getitem__))


def validation_batches(source: Prepared, size: int) -> Iterator[Arrays]:
    """Every example once, in order. The last batch is filled with repeats, to be left uncounted."""
    indices = grain.MapDataset.range(len(source) + -len(source) % size)
    return _read(indices.map(lambda index: source[min(index, len(source) - 1)]).batch(size))


def _read(batches: Any) -> Iterator[Arrays]:
    return iter(batches.to_iter_dataset(_READING))
