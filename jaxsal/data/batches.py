"""Batches through Grain."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grain
import jax
import numpy as np

from jaxsal.data.prepared import Arrays, Prepared

_READING = grain.ReadOptions(num_threads=4, prefetch_buffer_size=4)


def training_batches(
    source: Prepared, size: int, seed: int, steps: range, places: Iterable[int] | None = None
) -> Iterator[Arrays]:
    """The batches of `steps` in an endless reshuffled stream; each depends only on its number.

    With `places`, only those examples of each batch are read.
    """
    stream = grain.MapDataset.source(source).shuffle(seed).repeat()
    return _batches(stream.__getitem__, steps, size, places)


def validation_batches(
    source: Prepared, size: int, places: Iterable[int] | None = None
) -> Iterator[Arrays]:
    """Every example once, in order. The last batch is filled with repeats, to be left uncounted."""
    last = len(source) - 1
    return _batches(lambda index: source[min(index, last)], range(last // size + 1), size, places)


def _batches(
    example: Callable[[int], Any], numbers: range, size: int, places: Iterable[int] | None
) -> Iterator[Arrays]:
    chosen = [int(place) for place in (range(size) if places is None else places)]

    def batch(number: int) -> Arrays:
        return jax.tree.map(lambda *x: np.stack(x), *(example(number * size + p) for p in chosen))

    batches = grain.MapDataset.range(numbers.start, numbers.stop).map(batch)
    return iter(batches.to_iter_dataset(_READING))
