"""Weighted statistics that the metrics share. Pixels of weight 0 take no part in any of them."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from jaxsal.image.checks import checked_maps
from jaxsal.image.scaling import NEGLIGIBLE, PIXELS, safe_divide


def aligned(*maps: ArrayLike, weights: ArrayLike | None) -> list[Array]:
    """The maps, checked, in float32 or better and 0 where masked; then weights that sum to 1."""
    arrays = checked_maps(*maps, weights=weights)
    dtype = jnp.result_type(*arrays, jnp.float32)
    areas = pixel_weights(weights, arrays[0].shape[-2:]).astype(dtype)
    if weights is not None:
        arrays = [masked(values, areas) for values in arrays]
    return [*(values.astype(dtype) for values in arrays), safe_divide(areas, total_weight(areas))]


def pixel_weights(weights: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    """A weight for every pixel."""
    return jnp.ones(shape) * jnp.asarray(1 if weights is None else weights)


def total_weight(weights: Array) -> Array:
    """Each map's sum, as [..., 1, 1]. It is NaN if a weight is negative, as a traced one may be."""
    return jnp.where(weights < 0, jnp.nan, weights).sum(PIXELS, keepdims=True)


def masked(values: Array, weights: Array) -> Array:
    """0 where the weight is 0, whatever was there."""
    return jnp.where(weights == 0, 0, values)


def lowest(values: Array, weights: Array) -> Array:
    """The minimum of each map, or 0 if all of it is masked."""
    low = jnp.where(weights > 0, values, jnp.inf).min(PIXELS, keepdims=True)
    return jnp.where(low == jnp.inf, 0, low)


def unit_range(values: Array, weights: Array) -> Array:
    """Stretch to [0, 1], for thresholds. Masked pixels may lie out of that range."""
    low, high = lowest(values, weights), -lowest(-values, weights)
    return safe_divide(values - low, high - low)


def standardised(values: Array, weights: Array) -> Array:
    """Mean 0 and deviation 1; exactly 0 for a constant map, whatever the rounding of its mean."""
    scaled = _above(values, lax.stop_gradient(lowest(values, weights)))
    centred = scaled - (scaled * weights).sum(PIXELS, keepdims=True)
    variance = (centred * centred * weights).sum(PIXELS, keepdims=True)
    return centred * lax.rsqrt(jnp.where(variance > 0, variance, 1))


def masses(values: Array, weights: Array, *, if_empty: ArrayLike = 0) -> Array:
    """Each pixel's share of a `masked` map. A map with negative values is raised to 0 first."""
    floor = values.min(PIXELS, keepdims=True)
    mass = _above(values, jnp.where(floor < 0, floor, 0)) * weights
    total = mass.sum(PIXELS, keepdims=True)
    return jnp.where(total <= NEGLIGIBLE, if_empty, safe_divide(mass, total))


def predicted_masses(values: Array, weights: Array) -> Array:
    """`masses`, with an empty prediction taken as uniform."""
    return masses(values, weights, if_empty=weights)


def _above(values: Array, floor: Array) -> Array:
    """Heights above `floor`, scaled to 1 or less so that their squares and sums stay in range."""
    # Callers cancel the scale, so no gradient is due to it.
    scale = lax.stop_gradient(values.max(PIXELS, keepdims=True) - jnp.minimum(floor, 0))
    return safe_divide(values - floor, scale)
