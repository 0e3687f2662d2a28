"""Grey-level morphology on maps of shape [..., height, width]."""

from collections.abc import Callable
from functools import reduce

import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import lax
from jaxtyping import Array, Num, UInt, UInt8

from jaxsal.image.checks import checked_maps


def dilate(
    values: UInt[Array, "*batch h w"],
    radius: int,
    combine: Callable[[Array, Array], Array] = lax.max,
) -> UInt[Array, "*batch h w"]:
    """The maximum of each square window, with zeros outside the map.

    Args:
        values: unsigned integers, [..., height, width].
        radius: in pixels; the window's side is 2·radius + 1.
        combine: what replaces the maximum. `lax.bitwise_or` dilates each bit as its own mask.

    Returns:
        Maps of the same shape and type.
    """
    (values,) = checked_maps(values)
    zero, ones = np.zeros((), values.dtype), (1,) * values.ndim
    for window in ((2 * radius + 1, 1), (1, 2 * radius + 1)):
        values = lax.reduce_window(values, zero, combine, ones[2:] + window, ones, "SAME")
    return values


def median3(values: Num[Array, "*batch h w"]) -> Num[Array, "*batch h w"]:
    """The 3×3 median, with the edge replicated.

    Args:
        values: maps, [..., height, width].

    Returns:
        Maps of the same shape and type.
    """
    column = _neighbours(checked_maps(values)[0], -2)
    ranks = reduce(jnp.minimum, column), _middle(*column), reduce(jnp.maximum, column)
    lows, middles, highs = (_neighbours(rank, -1) for rank in ranks)
    return _middle(reduce(jnp.maximum, lows), _middle(*middles), reduce(jnp.minimum, highs))


def reconstruct(ceiling: UInt8[Array, "*batch h w"]) -> UInt8[Array, "*batch h w"]:
    """Grey-level reconstruction from the border, 8-connected (Vincent 1993).

    A pixel gets the highest level t at which a path of values ≥ t joins it to the border.

    Args:
        ceiling: uint8 maps, [..., height, width].

    Returns:
        Maps of the same shape and type, nowhere above `ceiling`.
    """
    (ceiling,) = checked_maps(ceiling)
    height, width = ceiling.shape[-2:]
    if min(height, width) < 3:
        return ceiling
    maps = ceiling.reshape(-1, height, width)
    count = len(maps)

    def turn(lines: Array) -> Array:
        return rearrange(lines, "a (b n) -> b (a n)", n=count)

    # The maps are interleaved, so that one line of all of them is one run of bytes.
    seed = rearrange(maps.at[:, 1:-1, 1:-1].set(0), "n h w -> h (w n)")
    rows = rearrange(maps, "n h w -> h (w n)")
    columns = turn(rows)

    def flood(state: tuple[Array, Array]) -> tuple[Array, Array]:
        level, _ = state
        risen = turn(_sweep(turn(_sweep(level, rows, count)), columns, count))
        return risen, jnp.any(risen != level)

    level, _ = lax.while_loop(
        lambda state: state[1], flood, (seed, jnp.ones_like(seed, bool, shape=()))
    )
    return rearrange(level, "h (w n) -> n h w", n=count).reshape(ceiling.shape)


def _sweep(level: Array, ceiling: Array, pixel: int) -> Array:
    """Carry levels from line to line, there and back. A pixel is `pixel` entries wide."""
    inner = len(level) - 2

    def line(values: Array, row: Array, start: int) -> Array:
        size = (1, values.shape[1] - 2 * pixel)
        return lax.dynamic_slice(values, (row, start), size, allow_negative_indices=False)

    def step(i: Array, level: Array) -> Array:
        row = jnp.where(i < inner, i + 1, 2 * inner - i)
        previous = jnp.where(i < inner, row - 1, row + 1)
        neighbours = [line(level, previous, start) for start in (0, pixel, 2 * pixel)]
        reached = reduce(jnp.maximum, neighbours, line(level, row, pixel))
        risen = jnp.minimum(reached, line(ceiling, row, pixel))
        return lax.dynamic_update_slice(level, risen, (row, pixel), allow_negative_indices=False)

    return lax.fori_loop(0, 2 * inner, step, level)


def _neighbours(values: Array, axis: int) -> list[Array]:
    padding = [(0, 0)] * values.ndim
    padding[axis] = (1, 1)
    padded = jnp.pad(values, padding, "edge")
    return [lax.slice_in_dim(padded, i, i + values.shape[axis], axis=axis) for i in range(3)]


def _middle(a: Array, b: Array, c: Array) -> Array:
    return jnp.maximum(jnp.minimum(a, b), jnp.minimum(jnp.maximum(a, b), c))
