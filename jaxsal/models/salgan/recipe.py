"""Training SalGAN: the content loss alone, then both networks on alternate batches."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import optax
from einops import reduce
from flax import nnx
from jax import Array

from jaxsal import losses
from jaxsal.image import to_float
from jaxsal.models.over_vgg import VGGRun
from jaxsal.models.salgan.model import SalGANModel
from jaxsal.training.task import Batch, Loss, Result, Task

_FROZEN_BLOCKS = 3


@dataclass(frozen=True)
class AdversarialSettings:
    after_epochs: int = 15
    learning_rate: float = 3e-4
    content_weight: float = 0.05


@dataclass(frozen=True)
class SalGANRun(VGGRun):
    published = "configs/salgan.py:paper --config.data.root=DIR"
    task: str = "salgan"
    adversarial: AdversarialSettings = field(default_factory=AdversarialSettings)

    def make_task(self) -> Task:
        blocks = (f"network.trunk.blocks.{index}." for index in range(_FROZEN_BLOCKS, 5))
        return self.task_for(
            SalGANModel,
            self._content_loss,
            bgr=True,
            trained=(*blocks, "network.decoder.", "network.head.", "discriminator."),
            loss_at=self._loss_at,
            wrap_optimizer=self._staged,
        )

    def _loss_at(self, step: int, epoch_steps: int) -> Loss:
        since = step - self.adversarial.after_epochs * epoch_steps
        in_turn: list[Loss] = [_discriminator_loss, self._generator_loss]
        return self._content_loss if since < 0 else in_turn[since % 2]

    def _staged(self, first: Any, epoch_steps: int) -> optax.GradientTransformation:
        # AdaGrad has no momentum, so the network that sits a batch out does not move.
        second = optax.adagrad(self.adversarial.learning_rate, 0, eps=1e-6)
        return _in_turn(first, second, self.adversarial.after_epochs * epoch_steps)

    def _content_loss(self, model: Any, batch: Batch, _keys: Array | None) -> Result:
        maps = model.forward(to_float(batch["image"]))
        return Result(self.objective(_pooled_bce, maps, batch), maps, batch["truth"])

    def _generator_loss(self, model: Any, batch: Batch, keys: Array | None) -> Result:
        content = self._content_loss(model, batch, keys)
        judge = nnx.merge(*jax.lax.stop_gradient(nnx.split(model.discriminator)))
        fooled = jax.nn.log_sigmoid(judge(content.prediction, to_float(batch["image"])))
        return content._replace(loss=self.adversarial.content_weight * content.loss - fooled)


def _pooled_bce(prediction: Array, truth: Array) -> Array:
    pooled = (reduce(x, "n (h 4) (w 4) -> n h w", "mean") for x in (prediction, truth))
    return losses.bce_loss(*pooled)


def _discriminator_loss(model: Any, batch: Batch, _keys: Array | None) -> Result:
    images, truth = to_float(batch["image"]), batch["truth"].astype(jnp.float32)
    maps = jax.lax.stop_gradient(model.forward(images))
    real, made = (model.discriminator(x, images) for x in (truth, maps))
    return Result(-(jax.nn.log_sigmoid(real) + jax.nn.log_sigmoid(-made)) / 2, maps, truth)


def _in_turn(
    first: optax.GradientTransformation, second: optax.GradientTransformation, switch: int
) -> optax.GradientTransformation:
    stages = [
        optax.conditionally_mask(first, lambda step: step < switch),
        optax.conditionally_mask(second, lambda step: step >= switch),
    ]

    def update(grads: Any, states: Any, params: Any = None) -> tuple[Any, Any]:
        results = [stage.update(grads, s, params) for stage, s in zip(stages, states, strict=True)]
        return jax.tree.map(jnp.add, *(r[0] for r in results)), [r[1] for r in results]

    return optax.GradientTransformation(lambda params: [s.init(params) for s in stages], update)
