"""Metrics that compare a map with a ground-truth map (Bylinskii et al. 2019)."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxsal.image.scaling import PIXELS, safe_divide
from jaxsal.metrics.moments import (
    aligned,
    lowest,
    masses,
    predicted_masses,
    standardised,
    unit_peak,
)

Map = Float[ArrayLike, "*batch h w"]
Score = Float[Array, "*batch"]

# Float64's epsilon, as in the benchmarks. Float32's own would swamp the pixels of a large map.
EPSILON = 2.2204e-16


@jax.jit
def cc(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """Pearson's correlation; 0 if either map is constant.

    >>> prediction, truth = jnp.array([[1, 2, 3], [4, 5, 9]]), jnp.array([[0, 0, 1], [1, 2, 4]])
    >>> round(float(cc(prediction, truth)), 4)
    0.9863
    """
    prediction, truth, weights = aligned(prediction, truth, weights)
    return (standardised(prediction, weights) * standardised(truth, weights) * weights).sum(PIXELS)


@jax.jit
def kld(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """Σ t·ln(ε + t/(p + ε)) in nats, with both maps at sum 1; 0 for an empty truth."""
    prediction, truth, weights = aligned(prediction, truth, weights)
    p, t = predicted_masses(prediction, weights), masses(truth, weights)
    # A difference of logarithms, because the quotient's gradient squares p + ε.
    return (t * (jnp.log(t + EPSILON * (p + EPSILON)) - jnp.log(p + EPSILON))).sum(PIXELS)


@partial(jax.jit, static_argnames="stretch")
def sim(
    prediction: Map, truth: Map, *, weights: ArrayLike | None = None, stretch: bool = False
) -> Score:
    """The overlap of the two maps, each at sum 1; with `stretch`, each at a minimum of 0 first."""
    prediction, truth, weights = aligned(prediction, truth, weights)
    if stretch:
        prediction, truth = (x - lowest(x, weights) for x in (prediction, truth))
    return jnp.minimum(predicted_masses(prediction, weights), masses(truth, weights)).sum(PIXELS)


@jax.jit
def threshold_auc(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """MDS-ViTNet's "AUC", which uses no fixations and is comparable with no other AUC.

    Both maps are stretched to [0, 1] and cut at 0.1, 0.2, ..., 0.9. Each cut gives a point
    (false positive rate, true positive rate); the result is the area under the sorted points.
    """
    prediction, truth, weights = aligned(prediction, truth, weights)
    prediction, truth = (unit_peak(x - lowest(x, weights), weights) for x in (prediction, truth))

    def rates(cut: Array) -> tuple[Array, ...]:
        classes = weights * (truth < cut), weights * (truth >= cut)
        found = prediction >= cut
        return tuple(safe_divide((found * w).sum(PIXELS), w.sum(PIXELS)) for w in classes)

    ends = [(1, 1, 0)] + [(0, 0, 0)] * (max(prediction.ndim, truth.ndim, weights.ndim) - 2)
    points = jax.lax.sort(jax.lax.map(rates, jnp.arange(1, 10) / 10), dimension=0, num_keys=2)
    false, true = (jax.lax.pad(rate, 0.0, ends).at[-1].set(1) for rate in points)
    return jnp.trapezoid(true, false, axis=0)
