"""Inference and training steps of an NNX module, on inputs that are already on the device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx
from jax import Array

from benchmarks.timing import Job


def inference(network: nnx.Module, images: np.ndarray) -> Job:
    graph, state = nnx.split(nnx.view(network, use_running_average=True, raise_if_not_found=False))
    run = jax.jit(lambda state, images: nnx.merge(graph, state)(images))
    return partial(run, state, jax.device_put(images))


def training(
    network: nnx.Module,
    loss: Callable[[Array, Array], Array],
    images: np.ndarray,
    truth: np.ndarray,
    optimizer: optax.GradientTransformation,
) -> Job:
    graph, params, rest = nnx.split(nnx.view(network, use_running_average=False), nnx.Param, ...)
    state = jax.tree.map(jax.numpy.copy, (params, rest, optimizer.init(params)))
    batch = jax.device_put((images, truth))

    @partial(jax.jit, donate_argnums=0)
    def step(state: Any, images: Array, truth: Array) -> Any:
        def total(params: nnx.State) -> tuple[Array, nnx.State]:
            model = nnx.merge(graph, params, state[1], copy=True)
            return loss(model(images), truth).mean(), nnx.split(model, nnx.Param, ...)[2]

        grads, rest = jax.grad(total, has_aux=True)(state[0])
        updates, moments = optimizer.update(grads, state[2])
        return optax.apply_updates(state[0], updates), rest, moments

    def run() -> Any:
        nonlocal state
        state = step(state, *batch)
        return jax.tree.leaves(state)[0]

    return run
