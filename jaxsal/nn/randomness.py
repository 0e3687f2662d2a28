"""Dropout with one key an example, so that the result is the same however a batch is split."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array


class _Draws(nnx.RngState):
    """A seed and a count of calls, as floats, so that a network's whole state has a gradient."""


class Randomness(nnx.Module):
    """A network's own source of keys, which `.train()` turns on and `.eval()` off."""

    def __init__(self, rngs: nnx.Rngs):
        self.draws, self.deterministic = _Draws(_first_draw(rngs.dropout())), True

    def __call__(self, keys: Array | None, count: int) -> Array | None:
        """The caller's `keys` if it gave any, and otherwise new ones while training."""
        if keys is not None or self.deterministic:
            return keys
        seed, calls = self.draws[...].astype(jnp.uint32)
        self.draws[...] += jnp.array([0.0, 1.0])
        return jax.random.split(jax.random.fold_in(jax.random.key(seed), calls), count)

    def set_view(self, deterministic: bool | None = None) -> None:
        self.deterministic = self.deterministic if deterministic is None else deterministic


def reseed(module: nnx.Module, key: Array | None = None) -> None:
    """Start every random stream of a module anew: from a key, or else from its place."""
    kinds = nnx.RngStream, _Draws
    for index, node in enumerate(n for _, n in nnx.iter_graph(module) if isinstance(n, kinds)):
        if key is None and isinstance(node, _Draws):  # On the host, where it costs no compile.
            node.set_value(jax.device_put(np.array([index, 0], np.float32)))
            continue
        own = jax.random.fold_in(jax.random.key(0) if key is None else key, index)
        if isinstance(node, _Draws):
            node.set_value(_first_draw(own))
        else:
            shape = node.count.get_value().shape
            node.key.set_value(jax.random.split(own, shape))
            node.count.set_value(jnp.zeros(shape, jnp.uint32))


def _first_draw(key: Array) -> Array:
    return jnp.array([jax.random.bits(key, (), jnp.uint16), 0], jnp.float32)


def fold_keys(keys: Array | None, index: int) -> Array | None:
    """New keys, one an example, for the `index`th part of a network."""
    return None if keys is None else jax.vmap(jax.random.fold_in, (0, None))(keys, index)


def drop(x: Array, rate: float, keys: Array | None, *, channels: bool = False) -> Array:
    """Zero whole examples (stochastic depth) or their `channels` at random, if there are keys.

    With one key an example, the result is the same however a batch is split over devices.
    """
    if keys is None or rate == 0:
        return x
    shape = (1,) * (x.ndim - 2) + (x.shape[-1] if channels else 1,)
    keep = jax.vmap(lambda key: jax.random.bernoulli(key, 1 - rate, shape))(keys)
    return jnp.where(keep, x / (1 - rate), 0)
