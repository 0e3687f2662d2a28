"""Metrics that compare a map with fixations."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Num

from jaxsal.errors import require
from jaxsal.image.scaling import PIXELS
from jaxsal.metrics.distributions import EPSILON, Map, Score
from jaxsal.metrics.moments import aligned, predicted_masses, standardised

Counts = Num[ArrayLike, "*batch h w"]


def fixation_counts(points: Float[ArrayLike, "n 2"], shape: tuple[int, int]) -> np.ndarray:
    """How many (x, y) points fall in each pixel. The image's top-left corner is (0, 0).

    To change the resolution, scale the points: shrinking the counts would lose some.
    """
    x, y = np.floor(np.asarray(points)).astype(int).reshape(-1, 2).T
    inside = (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])
    counts = np.bincount((y * shape[1] + x)[inside], minlength=shape[0] * shape[1])
    return counts.reshape(shape).astype(np.int32)


def nss(
    prediction: Map, fixations: Counts, *, weights: ArrayLike | None = None, ddof: int = 0
) -> Score:
    """Normalised scanpath saliency: the mean of the standardised map over the fixations.

    `fixations` holds counts; a blurred map is refused, or gives NaN when it is traced. Weights
    enter the map's mean and deviation. An image without fixations has no score: NaN.

    >>> counts = fixation_counts([(2, 0), (2, 1)], (2, 3))
    >>> round(float(nss(jnp.array([[1, 2, 3], [4, 5, 9]]), counts)), 4)
    0.7746
    """
    return _nss(prediction, checked_counts(fixations), weights, ddof)


def information_gain(
    prediction: Map,
    fixations: Counts,
    baseline: Map | None = None,
    *,
    weights: ArrayLike | None = None,
) -> Score:
    """Bits a fixation that the prediction saves over `baseline`, or over a uniform map.

    Both are taken as densities, at any scale.
    """
    return _information_gain(prediction, checked_counts(fixations), baseline, weights)


def checked_counts(fixations: Counts) -> Any:
    """Refuse a blurred map, where its values are known."""
    if isinstance(fixations, jax.core.Tracer):
        return fixations
    counts = np.asarray(fixations)
    require(
        counts.min() >= 0 and (counts.dtype.kind in "biu" or (counts == np.rint(counts)).all()),
        "fixations must be whole counts, not a blurred map; see metrics.fixation_counts",
    )
    return counts


def if_fixated(score: Array, fixations: Array) -> Array:
    """NaN where there are no fixations, or a blurred map in their place."""
    return jnp.where((fixations.sum(PIXELS) > 0) & _are_counts(fixations), score, jnp.nan)


@partial(jax.jit, static_argnums=3)
def _nss(
    prediction: ArrayLike, fixations: ArrayLike, weights: ArrayLike | None, ddof: int
) -> Array:
    prediction, fixations, weights = aligned(prediction, fixations, weights)
    score = _mean_over(standardised(prediction, weights), fixations)
    return score * jnp.sqrt(1 - ddof / (weights > 0).sum(PIXELS)) if ddof else score


@jax.jit
def _information_gain(
    prediction: ArrayLike,
    fixations: ArrayLike,
    baseline: ArrayLike | None,
    weights: ArrayLike | None,
) -> Array:
    prediction, fixations, areas = aligned(prediction, fixations, weights)
    base = (
        areas
        if baseline is None
        else predicted_masses(aligned(baseline, fixations, None)[0], areas)
    )
    return _mean_over(
        jnp.log2((predicted_masses(prediction, areas) + EPSILON) / (base + EPSILON)), fixations
    )


def _mean_over(values: Array, fixations: Array) -> Array:
    total = (values * fixations).sum(PIXELS)
    return if_fixated(total / jnp.maximum(fixations.sum(PIXELS), 1), fixations)


def _are_counts(fixations: Array) -> Array:
    values = fixations.astype(jnp.float32)
    return (values == jnp.abs(jnp.rint(values))).all(PIXELS)
