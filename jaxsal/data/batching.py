"""Batches through Grain."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxsal.data.example import Arrays, Example
from jaxsal.data.prepared import Prepared
from jaxsal.io.resizing import Shape


def batches(
    examples: Sequence[Example], size: int, shape: Shape, *, steps: int, seed: int = 0
) -> Iterator[Arrays]:
    """Shuffled batches for a training loop of your own. Each example is decoded only once.

    Args:
        examples: as in `read_split(...).examples`.
        size: the examples in a batch.
        shape: the (height, width) that images and maps are resized to.
        steps: how many batches. The examples are shuffled anew whenever they run out.
        seed: of the shuffle.

    Returns:
        Dictionaries of float32 arrays: "image" [size, height, width, 3] in [0, 1], and "truth" and
        the counts of "fixations", both [size, height, width].
    """
    source = Prepared(examples, lambda example: example.arrays(shape, shape), "plain", shape)
    for batch in training_batches(source.ready(), size, seed, range(steps)):
        floats = {name: array.astype(np.float32) for name, array in batch.items()}
        yield floats | {"image": floats["image"] / 255}


def training_batches(
    source: Prepared, size: int, seed: int, steps: range, places: Iterable[int] | None = None
) -> Iterator[Arrays]:
    """The batches of `steps` in an endless reshuffled stream; each depends only on its number.

    With `places`, only those examples of each batch are read.
    """
    import grain  # Slow to import, and prediction does without it.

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
    import grain

    chosen = [int(place) for place in (range(size) if places is None else places)]

    def batch(number: int) -> Arrays:
        return jax.tree.map(lambda *x: np.stack(x), *(example(number * size + p) for p in chosen))

    made = grain.MapDataset.range(numbers.start, numbers.stop).map(batch)
    return iter(made.to_iter_dataset(grain.ReadOptions(num_threads=4, prefetch_buffer_size=4)))
