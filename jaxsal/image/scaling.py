"""Scaling of maps, with finite values and gradients on empty and constant ones."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

PIXELS = (-2, -1)
# Below this a map counts as empty: the gradient of a division squares its divisor.
NEGLIGIBLE = 1e-18


def safe_divide(numerator: Array, denominator: Array, *, tolerance: float = NEGLIGIBLE) -> Array:
    """The quotient, or 0 where the denominator is within `tolerance` of 0. NaN stays NaN."""
    empty = jnp.abs(denominator) <= tolerance
    return jnp.where(empty, 0, numerator / jnp.where(empty, 1, denominator))


def to_unit_range(
    values: Float[ArrayLike, "*batch h w"],
    *,
    axis: tuple[int, ...] | None = PIXELS,
    tolerance: float = NEGLIGIBLE,
) -> Float[Array, "*batch h w"]:
    """Stretch each map to [0, 1]. A map that varies by `tolerance` or less becomes 0.

    >>> to_unit_range(jnp.array([[1.0, 2.0, 5.0]])).tolist()
    [[0.0, 0.25, 1.0]]
    """
    raised = jnp.asarray(values) - jnp.min(values, axis, keepdims=True)
    return safe_divide(raised, raised.max(axis, keepdims=True), tolerance=tolerance)


def to_unit_sum(
    values: Float[ArrayLike, "*batch h w"], *, axis: tuple[int, ...] | None = PIXELS
) -> Float[Array, "*batch h w"]:
    """Scale each map to sum 1. An empty map stays 0."""
    return safe_divide(jnp.asarray(values), jnp.sum(values, axis, keepdims=True))
