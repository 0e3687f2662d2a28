"""What a recipe hands the loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from jax import Array

from jaxsal.data.example import Example
from jaxsal.data.folder import read_split
from jaxsal.data.prepared import Prepared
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


@dataclass(frozen=True)
class Task:
    """`loss(model, batch, keys)` gets one random key an example in training, and None otherwise.

    Attributes:
        trained: the prefixes of the names of the weights to train; the rest is frozen.
        fingerprint: of whatever the run depends on besides its config: data, frozen weights.
    """

    model: Model
    trained: tuple[str, ...]
    loss: Callable[[Any, Batch, Array | None], Result]
    training: Prepared
    validation: Prepared
    fingerprint: str


class Splits(NamedTuple):
    training: list[Example]
    validation: list[Example]

    @classmethod
    def read(cls, data: DataSettings, projection: Projection) -> "Splits":
        """Both splits. An image that stands in both is kept out of training."""
        training, validation = (read_split(data, name, projection) for name in ("train", "val"))
        held_out = {digest(example.image) for example in validation.examples}
        kept = [example for example in training.examples if digest(example.image) not in held_out]
        require(kept, f"every training image of {data.root} is also a validation image")
        print(f"{len(kept)} training and {len(validation.examples)} validation images.")
        if repeated := len(training.examples) - len(kept):
            print(f"Left out of training, being validation images too: {repeated}.")
        if skipped := len(training.skipped + validation.skipped):
            print(f"Left out for want of fixations: {skipped}.")
        return cls(kept, validation.examples)

    @property
    def fingerprint(self) -> str:
        return digest(*([example.fingerprint for example in split] for split in self))
