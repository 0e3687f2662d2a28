"""Weighted statistics that the metrics share. Pixels of weight 0 take no part in any of them."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from jaxsal.errors import require
from jaxsal.image.scaling import PIXELS, safe_divide, to_unit_sum


def aligned(
    prediction: ArrayLike, truth: ArrayLike, weights: ArrayLike | None
) -> tuple[Array, Array, Array]:
    """Both maps in float32 or better, and weights that sum to 1 over each map."""
    prediction, truth = (jnp.asarray(x) for x in (prediction, truth))
    require(
        prediction.ndim >= 2 and prediction.shape[-2:] == truth.shape[-2:],
        f"maps must share their last two axes: {list(prediction.shape)}, {list(truth.shape)}",
    )
    dtype = jnp.result_type(prediction, truth, jnp.float32)
    areas = jnp.ones(truth.shape[-2:], dtype) * (1 if weights is None else weights)
    return prediction.astype(dtype), truth.astype(dtype), to_unit_sum(areas)


def lowest(values: Array, weights: Array) -> Array:
    return jnp.where(weights > 0, values, jnp.inf).min(PIXELS, keepdims=True)


def unit_peak(values: Array, weights: Array) -> Array:
    """Scale to a maximum of 1. Callers cancel the scale, so no gradient is due to it."""
    return safe_divide(values, lax.stop_gradient(-lowest(-values, weights)))


def standardised(values: Array, weights: Array) -> Array:
    """Mean 0 and deviation 1; exactly 0 for a constant map, whatever the rounding of its mean."""
    scaled = unit_peak(values - lax.stop_gradient(lowest(values, weights)), weights)
    centred = scaled - (scaled * weights).sum(PIXELS, keepdims=True)
    variance = (centred * centred * weights).sum(PIXELS, keepdims=True)
    return centred * lax.rsqrt(jnp.where(variance > 0, variance, 1))


def masses(values: Array, weights: Array) -> Array:
    """Each pixel's share of the whole. A map with negative values is raised to 0 first."""
    floor = lowest(values, weights)
    raised = values - jnp.where(floor < 0, floor, 0)
    return to_unit_sum(unit_peak(raised, weights) * weights)


def predicted_masses(values: Array, weights: Array) -> Array:
    """`masses`, with an empty prediction taken as uniform."""
    shares = masses(values, weights)
    return jnp.where(shares.sum(PIXELS, keepdims=True) == 0, weights, shares)
