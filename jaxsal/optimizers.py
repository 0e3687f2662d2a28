"""8-bit Adam as an optax transformation, after Dettmers et al. (2022).

Each moment is kept in blocks of 256 one-byte codes with a float32 scale: 2.03 bytes per parameter
in place of 8. Tensors of fewer than 4,096 values, such as biases, keep float32 moments.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import DTypeLike

_BLOCK = 256
_SMALLEST = 4096


class Quantised(NamedTuple):
    """Values as ±scale·(code / largest code)⁴: fine steps near 0, where most of them lie."""

    codes: Array
    scales: Array


class ScaleByAdam8bitState(NamedTuple):
    """The first moment, and the square root of the second, with large leaves `Quantised`."""

    step: Array
    mean: Any
    root_mean_square: Any


def scale_by_adam8bit(
    b1: float = 0.9, b2: float = 0.999, eps: float = 1e-8
) -> optax.GradientTransformation:
    """`optax.scale_by_adam`, with its moments rounded to 8 bits between steps.

    Args:
        b1: the decay of the gradients' mean, in [0, 1).
        b2: the decay of their mean square, in [0, 1).
        eps: added to the root mean square before dividing by it.

    Returns:
        A transformation whose updates have the gradients' shapes and types.
    """
    adam = optax.scale_by_adam(b1, b2, eps)

    def pack(state: Any) -> ScaleByAdam8bitState:
        mean = jax.tree.map(lambda m: _quantise(m, jnp.int8, state.count), state.mu)
        root = jax.tree.map(lambda v: _quantise(jnp.sqrt(v), jnp.uint8, state.count), state.nu)
        return ScaleByAdam8bitState(state.count, mean, root)

    def init(params: Any) -> ScaleByAdam8bitState:
        # Only the shapes: XLA takes minutes to fold the quantising of a large model's zeros.
        shapes = jax.eval_shape(lambda params: pack(adam.init(params)), params)
        return jax.tree.map(lambda like: jnp.zeros(like.shape, like.dtype), shapes)

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, ScaleByAdam8bitState]:
        mean = jax.tree.map(_restore, updates, state.mean)
        square = jax.tree.map(lambda g, q: _restore(g, q) ** 2, updates, state.root_mean_square)
        scaled, exact = adam.update(
            updates, optax.ScaleByAdamState(state.step, mean, square), params
        )
        return jax.tree.map(lambda new, old: new.astype(old.dtype), scaled, updates), pack(exact)

    return optax.GradientTransformation(init, update)


def adam8bit(
    learning_rate: optax.ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
) -> optax.GradientTransformation:
    """A drop-in `optax.adam` with a quarter of the memory.

    Args:
        learning_rate: a number, or a schedule from the step to one.
        b1: the decay of the gradients' mean, in [0, 1).
        b2: the decay of their mean square, in [0, 1).
        eps: added to the root mean square before dividing by it.

    Returns:
        A transformation whose updates are for `optax.apply_updates`.

    >>> optimizer, params = adam8bit(0.1), jnp.ones(3)
    >>> updates, _ = optimizer.update(2 * params, optimizer.init(params))
    >>> round(float(updates[0]), 3)
    -0.1
    """
    return optax.chain(scale_by_adam8bit(b1, b2, eps), optax.scale_by_learning_rate(learning_rate))


def _quantise(values: Array, dtype: DTypeLike, step: Array) -> Quantised | Array:
    if values.size < _SMALLEST:
        return values.astype(jnp.float32)
    flat = jnp.pad(values.ravel().astype(jnp.float32), (0, -values.size % _BLOCK))
    blocks = flat.reshape(-1, _BLOCK)
    scales = jnp.abs(blocks).max(axis=1, keepdims=True)
    top = jnp.iinfo(dtype).max
    level = top * jnp.sqrt(jnp.sqrt(jnp.abs(blocks) / jnp.where(scales > 0, scales, 1)))
    # The second moment moves by less than one code per step, so rounding to the nearest would
    # freeze it. This low-discrepancy dither rounds without bias and needs no random key.
    phase = jnp.arange(_BLOCK, dtype=jnp.uint32) * jnp.uint32(0xC13FA9A9)
    phase += step.astype(jnp.uint32) * jnp.uint32(0x9E3779B9)
    codes = jnp.floor(level + (phase >> 8) / 2**24)
    # A second moment rounded to 0 would leave only epsilon under the first.
    codes = codes.clip(0 if jnp.iinfo(dtype).min else 1, top)
    return Quantised((jnp.sign(blocks) * codes).astype(dtype), scales)


def _restore(like: Array, stored: Quantised | Array) -> Array:
    if not isinstance(stored, Quantised):
        return stored
    level = stored.codes.astype(jnp.float32) / jnp.iinfo(stored.codes.dtype).max
    values = stored.scales * jnp.abs(level) * level**3
    return values.ravel()[: like.size].reshape(like.shape)
