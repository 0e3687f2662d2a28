"""Training MSI-Net, and SalGAN with its discriminator."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from einops import reduce
from flax import nnx
from jax import Array

from jaxsal import losses
from jaxsal.checkpoints import load_model
from jaxsal.checkpoints.vgg import load_imagenet_vgg
from jaxsal.checkpoints.weights import get_weights, set_weights, weights_digest
from jaxsal.data.example import Example
from jaxsal.data.prepared import Arrays, Prepared
from jaxsal.hardware import compute_dtype
from jaxsal.image import to_float
from jaxsal.inference.vgg import fitted
from jaxsal.io.files import digest
from jaxsal.io.pictures import unit_peak
from jaxsal.models.assembled import MSIModel, SalGANModel
from jaxsal.settings import MSIRun, SalGANRun
from jaxsal.training.task import Batch, Loss, Result, Splits, Task

_FROZEN_BLOCKS = 3


def msi_task(run: MSIRun) -> Task:
    def loss(model: Any, batch: Batch, _keys: Array | None) -> Result:
        maps = model.network(to_float(batch["image"]))
        truth = batch["truth"].astype(jnp.float32)
        return Result(losses.msi_loss(maps, truth), maps, truth)

    return _task(MSIModel, run, ("network.",), loss)


def salgan_task(run: SalGANRun) -> Task:
    """The content loss alone, and then the discriminator and the generator on alternate batches."""
    adversarial = run.adversarial

    def generator_loss(model: Any, batch: Batch, keys: Array | None) -> Result:
        content = _content_loss(model, batch, keys)
        judge = nnx.merge(*jax.lax.stop_gradient(nnx.split(model.discriminator)))
        fooled = jax.nn.log_sigmoid(judge(content.prediction, to_float(batch["image"])))
        return content._replace(loss=adversarial.content_weight * content.loss - fooled)

    def loss_at(step: int, epoch_steps: int) -> Loss:
        since = step - adversarial.after_epochs * epoch_steps
        return _content_loss if since < 0 else (_discriminator_loss, generator_loss)[since % 2]

    def staged(
        first: optax.GradientTransformation, epoch_steps: int
    ) -> optax.GradientTransformation:
        # AdaGrad has no momentum, so the network that sits a batch out does not move.
        second = optax.adagrad(adversarial.learning_rate, initial_accumulator_value=0, eps=1e-6)
        return _in_turn(first, second, adversarial.after_epochs * epoch_steps)

    blocks = (f"network.trunk.blocks.{index}." for index in range(_FROZEN_BLOCKS, 5))
    trained = *blocks, "network.decoder.", "network.head.", "discriminator."
    task = _task(SalGANModel, run, trained, _content_loss)
    return dataclasses.replace(task, loss_at=loss_at, wrap_optimizer=staged)


def _content_loss(model: Any, batch: Batch, _keys: Array | None) -> Result:
    maps = model.network(to_float(batch["image"]))
    truth = batch["truth"].astype(jnp.float32)
    pooled = (reduce(x, "n (h 4) (w 4) -> n h w", "mean") for x in (maps, truth))
    return Result(losses.bce_loss(*pooled), maps, truth)


def _discriminator_loss(model: Any, batch: Batch, _keys: Array | None) -> Result:
    images, truth = to_float(batch["image"]), batch["truth"].astype(jnp.float32)
    maps = jax.lax.stop_gradient(model.network(images))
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


def _task(
    kind: Callable[..., MSIModel | SalGANModel],
    run: MSIRun | SalGANRun,
    trained: tuple[str, ...],
    loss: Loss,
) -> Task:
    settings, splits = run.model, Splits.read(run.data, "flat")
    model = kind(settings, dtype=compute_dtype(run.train.precision), rngs=nnx.Rngs(run.train.seed))
    known = None
    if run.start:
        start: Any = load_model(run.start)
        set_weights(model.network, get_weights(getattr(start, "network", start)))
        known = weights_digest(model.network)
    elif settings.trunk != "random":
        load_imagenet_vgg(model.network.trunk, settings.trunk, bgr=kind is SalGANModel)
    fit = partial(fitted, model)

    def prepare(example: Example) -> Arrays:
        image = np.rint(255 * np.asarray(fit(to_float(example.pixels()))))
        truth = fit(jnp.asarray(unit_peak(example.truth(example.shape)))[..., None], fill=0.0)
        return {"image": image.astype(np.uint8), "truth": np.asarray(truth, np.float16)[..., 0]}

    training, validation = (Prepared(s, prepare, run.task, settings.input_size) for s in splits)
    return Task(model, trained, loss, training, validation, digest(splits.fingerprint, known))
