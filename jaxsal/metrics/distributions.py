"""Metrics that compare a map with a ground-truth map (Bylinskii et al. 2019)."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxsal.image.checks import are_finite, checked_weights
from jaxsal.image.scaling import PIXELS, safe_divide
from jaxsal.metrics.moments import (
    aligned,
    lowest,
    masked,
    masses,
    pixel_weights,
    predicted_masses,
    standardised,
    total_weight,
    unit_range,
)

Map = Float[ArrayLike, "*batch h w"]
Score = Float[Array, "*batch"]

# Float64's epsilon, as in the benchmarks. Float32's own would swamp the pixels of a large map.
EPSILON = 2.2204e-16
# The error in stretching a map to [0, 1]. A value this close under a threshold lies on it.
ROUNDING = 2e-7


def cc(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """Pearson's correlation between two maps.

    Args:
        prediction: maps, [..., height, width], at any scale.
        truth: ground-truth maps of the same size, at any scale.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], from −1 to 1; higher is better. It is 0 if either map is constant.

    >>> prediction, truth = jnp.array([[1, 2, 3], [4, 5, 9]]), jnp.array([[0, 0, 1], [1, 2, 4]])
    >>> round(float(cc(prediction, truth)), 4)
    0.9863
    """
    return _cc(prediction, truth, checked_weights(weights))


def kld(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """The Kullback-Leibler divergence Σ t·ln(ε + t/(p + ε)), with both maps scaled to sum 1.

    Args:
        prediction: densities, [..., height, width], at any scale. One with negative values is
            raised to a minimum of 0, and one of zeros counts as uniform.
        truth: ground-truth maps of the same size, at any scale.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], in nats, from 0 up; lower is better. It is 0 for a truth of zeros.
    """
    return _kld(prediction, truth, checked_weights(weights))


def sim(
    prediction: Map, truth: Map, *, weights: ArrayLike | None = None, stretch: bool = False
) -> Score:
    """Similarity: the overlap Σ min(p, t), with both maps scaled to sum 1.

    Args:
        prediction: densities, [..., height, width], at any scale. One with negative values is
            raised to a minimum of 0, and one of zeros counts as uniform.
        truth: ground-truth maps of the same size, at any scale.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.
        stretch: whether to subtract each map's minimum first, as the MIT benchmark does.

    Returns:
        [...], from 0 to 1; higher is better.
    """
    return _sim(prediction, truth, checked_weights(weights), stretch)


def threshold_auc(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """MDS-ViTNet's "AUC", which uses no fixations and is comparable with no other AUC.

    Both maps are stretched to [0, 1] and cut at 0.1, 0.2, ..., 0.9. Each cut gives a point
    (false positive rate, true positive rate); the result is the area under the sorted points.

    Args:
        prediction: maps, [..., height, width], at any scale.
        truth: ground-truth maps of the same size, at any scale.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], from 0 to 1; higher is better.
    """
    return _threshold_auc(prediction, truth, checked_weights(weights))


@jax.jit
def _cc(prediction: Map, truth: Map, weights: ArrayLike | None) -> Score:
    prediction, truth, weights = aligned(prediction, truth, weights=weights)
    return (standardised(prediction, weights) * standardised(truth, weights) * weights).sum(PIXELS)


@jax.jit
def _kld(prediction: Map, truth: Map, weights: ArrayLike | None) -> Score:
    prediction, truth, weights = aligned(prediction, truth, weights=weights)
    p, t = predicted_masses(prediction, weights), masses(truth, weights)
    # A difference of logarithms, because the quotient's gradient squares p + ε.
    return (t * (jnp.log(t + EPSILON * (p + EPSILON)) - jnp.log(p + EPSILON))).sum(PIXELS)


@partial(jax.jit, static_argnums=3)
def _sim(prediction: Map, truth: Map, weights: ArrayLike | None, stretch: bool) -> Score:
    prediction, truth, weights = aligned(prediction, truth, weights=weights)
    if stretch:
        prediction, truth = (masked(x - lowest(x, weights), weights) for x in (prediction, truth))
    p, t = predicted_masses(prediction, weights), masses(truth, weights)
    # The minimum of p and t. On a CPU, XLA's own loses NaN at some sizes.
    return (p + t - jnp.abs(p - t)).sum(PIXELS) / 2


@jax.jit
def _threshold_auc(prediction: Map, truth: Map, weights: ArrayLike | None) -> Score:
    prediction, truth, _ = aligned(prediction, truth, weights=weights)
    # Not scaled to sum 1, so that equal rates come out equal and are sorted as such.
    weights = pixel_weights(weights, truth.shape[-2:])
    is_valid = are_finite(prediction, truth, total_weight(weights))
    prediction, truth = (unit_range(x, weights) for x in (prediction, truth))

    def rates(cut: Array) -> tuple[Array, ...]:
        classes = weights * (truth < cut), weights * (truth >= cut)
        found = prediction >= cut
        return tuple(safe_divide((found * w).sum(PIXELS), w.sum(PIXELS)) for w in classes)

    ends = [(1, 1, 0)] + [(0, 0, 0)] * (max(prediction.ndim, truth.ndim, weights.ndim) - 2)
    points = jax.lax.sort(
        jax.lax.map(rates, jnp.arange(1, 10) / 10 - ROUNDING), dimension=0, num_keys=2
    )
    false, true = (jax.lax.pad(rate, 0.0, ends).at[-1].set(1) for rate in points)
    return jnp.where(is_valid, jnp.trapezoid(true, false, axis=0), jnp.nan)
