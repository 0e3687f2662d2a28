"""Batches through Grain."""

from collections import defaultdict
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


def epoch_steps(source: Prepared, size: int) -> int:
    return sum(-(-len(group) // size) for group in _groups(source))


def training_batches(
    source: Prepared, size: int, seed: int, steps: range, places: Iterable[int] | None = None
) -> Iterator[Arrays]:
    """The batches of `steps` in an endless reshuffled stream; each depends only on its number.

    Each shape of example has its own stream, and those take turns at random. With `places`, only
    those examples of each batch are read.
    """
    import grain  # Slow to import, and prediction does without it.

    groups = _groups(source)
    streams = [grain.MapDataset.source(group).shuffle(seed).repeat() for group in groups]
    counts = [-(-len(group) // size) for group in groups]
    turns = [(group, turn) for group, count in enumerate(counts) for turn in range(count)]
    order = grain.MapDataset.source(turns).shuffle(seed).repeat() if len(groups) > 1 else None

    def chosen(step: int) -> list[Any]:
        group, turn = order[step] if order else turns[step % len(turns)]
        first = (step // len(turns) * counts[group] + turn) * size
        return [streams[group][first + place] for place in range(size)]

    return _batches(source, chosen, steps, places)


def validation_order(source: Prepared, size: int) -> np.ndarray:
    """Every example's index, in rows of `size`. Repeats fill each shape's last row."""
    filled = (np.pad(group, (0, -len(group) % size), "edge") for group in _groups(source))
    return np.concatenate(list(filled)).reshape(-1, size)


def validation_batches(
    source: Prepared, order: np.ndarray, places: Iterable[int] | None = None
) -> Iterator[Arrays]:
    return _batches(source, order.__getitem__, range(len(order)), places)


def _groups(source: Prepared) -> list[list[int]]:
    groups = defaultdict(list)
    for index, shape in enumerate(source.shapes):
        groups[shape].append(index)
    return list(groups.values())


def _batches(
    source: Prepared, chosen: Callable[[int], Any], numbers: range, places: Iterable[int] | None
) -> Iterator[Arrays]:
    import grain

    own = slice(None) if places is None else list(places)

    def batch(number: int) -> Arrays:
        examples = (source[index] for index in np.asarray(chosen(number))[own])
        return jax.tree.map(lambda *x: np.stack(x), *examples)

    made = grain.MapDataset.range(numbers.start, numbers.stop).map(batch)
    return iter(made.to_iter_dataset(grain.ReadOptions(num_threads=4, prefetch_buffer_size=4)))
