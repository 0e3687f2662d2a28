"""Scaling of maps, with finite values and gradients on empty and constant ones."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxsal.image.checks import checked_maps

Axes = tuple[int, ...] | None

PIXELS = (-2, -1)
# Below this a map counts as empty: the gradient of a division squares its divisor.
NEGLIGIBLE = 1e-18


def safe_divide(numerator: Array, denominator: Array, *, tolerance: float = NEGLIGIBLE) -> Array:
    """The quotient; 0 where the denominator is within `tolerance` of 0, NaN where it is infinite.

    A NaN numerator always gives NaN.
    """
    size = jnp.abs(denominator)
    divisor = jnp.where(size < jnp.inf, denominator, jnp.nan)
    return numerator / jnp.where(size <= tolerance, jnp.inf, divisor)


def stretched(values: Array, axis: Axes = PIXELS, tolerance: float = NEGLIGIBLE) -> Array:
    """`to_unit_range` without the check, for arrays of any layout."""
    raised = values - values.min(axis, keepdims=True)
    return safe_divide(raised, raised.max(axis, keepdims=True), tolerance=tolerance)


def normalised(values: Array, axis: Axes = PIXELS) -> Array:
    """`to_unit_sum` without the check, for arrays of any layout."""
    return safe_divide(values, values.sum(axis, keepdims=True))


def to_unit_range(
    values: Float[ArrayLike, "*batch h w"],
    *,
    axis: Axes = PIXELS,
    tolerance: float = NEGLIGIBLE,
) -> Float[Array, "*batch h w"]:
    """Stretch each map to [0, 1].

    Args:
        values: maps, [..., height, width].
        axis: the axes that make up one map; None for all.
        tolerance: a map that varies by this much or less becomes 0.

    Returns:
        Floats in [0, 1], of the same shape.

    >>> to_unit_range(jnp.array([[1.0, 2.0, 5.0]])).tolist()
    [[0.0, 0.25, 1.0]]
    """
    return stretched(_checked(values, axis), axis, tolerance)


def to_unit_sum(
    values: Float[ArrayLike, "*batch h w"], *, axis: Axes = PIXELS
) -> Float[Array, "*batch h w"]:
    """Scale each map to sum 1.

    Args:
        values: non-negative maps, [..., height, width].
        axis: the axes that make up one map; None for all.

    Returns:
        Floats of the same shape. A map of zeros stays 0, and one that holds NaN or infinity is NaN.
    """
    return normalised(_checked(values, axis), axis)


def _checked(values: ArrayLike, axis: Axes) -> Array:
    # With other axes, the caller has said where the pixels are.
    array = checked_maps(values)[0] if axis == PIXELS else jnp.asarray(values)
    return array if jnp.issubdtype(array.dtype, jnp.floating) else array.astype(jnp.float32)
