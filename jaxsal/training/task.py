"""What a recipe hands the loop."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jax import Array

from jaxsal.data.composed import composed_spheres
from jaxsal.data.example import Example
from jaxsal.data.leaks import without_copies
from jaxsal.data.prepared import Prepared
from jaxsal.data.records import recorded_examples
from jaxsal.data.splits import find_sets, read_split
from jaxsal.errors import require
from jaxsal.io.files import digest
from jaxsal.models.assembled import Model
from jaxsal.settings import DataSettings, Projection

Batch = dict[str, Array]


class Result(NamedTuple):
    """For each example its loss, and two [height, width] maps to show in TensorBoard."""

    loss: Array
    prediction: Array
    truth: Array


Loss = Callable[[Any, Batch, Array | None], Result]


@dataclass(frozen=True)
class Task:
    """`loss(model, batch, keys)` gets one random key an example in training, and None otherwise.

    Attributes:
        trained: the prefixes of the names of the weights to train; the rest is frozen.
        fingerprint: of whatever the run depends on besides its config: data, frozen weights.
        keeps_statistics: whether batch norms keep theirs even among the trained weights.
        loss_at: from a step's number and the steps in an epoch, its loss, if that is not `loss`.
        wrap_optimizer: from the config's optimiser and the steps in an epoch, the one to use.
    """

    model: Model
    trained: tuple[str, ...]
    loss: Loss
    training: Prepared
    validation: Prepared
    fingerprint: str
    keeps_statistics: bool = False
    loss_at: Callable[[int, int], Loss] | None = None
    wrap_optimizer: Callable[[Any, int], Any] | None = None


class Splits(NamedTuple):
    training: list[Example]
    validation: list[Example]

    @classmethod
    def read(cls, data: DataSettings, projection: Projection | None) -> "Splits":
        """Both splits. An image that is also held out is kept out of training."""
        read = partial(
            read_split, data, projection="flat" if data.compose else projection, recorded=True
        )
        training, validation = read("train"), read("val")
        readers = find_sets(Path(data.root), data.target).values() if data.root else ()
        tests = [e for reader in readers if reader for e in recorded_examples(reader, "test")]
        kept = without_copies(training.examples, validation.examples + tests)
        require(kept, f"every training image of {data.root} is also a validation image")
        print(f"{len(kept)} training and {len(validation.examples)} validation images.")
        if repeated := len(training.examples) - len(kept):
            print(f"Left out of training, being test or validation images too: {repeated}.")
        if skipped := len(training.skipped + validation.skipped):
            print(f"Left out for want of fixations: {skipped}.")
        if dropped := sum(example.dropped for example in kept + validation.examples):
            print(f"Points dropped for lying outside their images: {dropped}.")
        if not data.compose:
            return cls(kept, validation.examples)
        print(f"Composing {data.compose} spheres of them to train on.")
        return cls(
            composed_spheres(kept, data.compose),
            composed_spheres(validation.examples, data.compose, "val"),
        )

    @property
    def fingerprint(self) -> str:
        return digest(*([example.fingerprint for example in split] for split in self))
