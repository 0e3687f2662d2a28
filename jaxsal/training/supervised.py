"""The recipe of a family that has none of its own: images in, and a loss on their densities."""

from dataclasses import dataclass, field, make_dataclass
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxsal import losses, sphere
from jaxsal.data.augmentation import augment_batch
from jaxsal.errors import require
from jaxsal.io.files import digest
from jaxsal.nn.density import finished
from jaxsal.nn.family import FAMILIES
from jaxsal.nn.model import Model
from jaxsal.nn.weights import get_weights, set_weights, weights_digest
from jaxsal.settings import ImageTrainSettings
from jaxsal.training.task import Batch, Result, Run, Splits, Task


@dataclass(frozen=True)
class SupervisedRun(Run):
    start: str = ""
    train: ImageTrainSettings = field(default_factory=ImageTrainSettings)

    def make_task(self) -> Task:
        kind = FAMILIES.find(self.task).model
        model, splits = self.build(kind), Splits.read(self.data, kind.projection)
        size = model.input_size
        require(size, f"{self.task} needs an input_size among its settings, to be trained")
        require(not self.train.cache_frozen, f"{self.task} has no frozen part to cache")
        if start := self.open(self.start, kind):
            set_weights(model, get_weights(start))
        probe = jax.ShapeDtypeStruct((1, *size, 3), jnp.float32)
        shape = nnx.eval_shape(lambda model, x: model.forward(x), model, probe).shape[1:]
        require(len(shape) == 2, f"{kind.__name__}.forward must give maps [n, height, width]")
        prepared = splits.prepared(lambda e: e.arrays(size, shape), "images", size, shape)
        return Task(
            model,
            splits,
            self._loss,
            prepared,
            learned_from=[start] if start else [],
            checksum=digest(splits.checksum, start and weights_digest(start)),
        )

    def _loss(self, model: Model, batch: Batch, keys: Array | None) -> Result:
        batch = augment_batch(batch, keys, self.train)
        shape = batch["truth"].shape[1], batch["truth"].shape[2]
        density = finished(model.forward(batch["image"]), shape, model.projection)
        areas = sphere.area_weights(shape) if model.projection == "sphere" else None
        return Result(
            self.objective(losses.density_loss, density, batch, areas), density, batch["truth"]
        )


@cache
def supervised_recipe(model: type[Model]) -> type[Run]:
    """With the family's name as its task, and the family's settings as its `model`."""
    settings = "model", model.Settings, field(default_factory=model.Settings)
    fields: Any = [("task", str, model.family), settings]
    return make_dataclass(f"{model.__name__}Run", fields, bases=(SupervisedRun,), frozen=True)
