"""Metrics that compare a map with fixations."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Num

from jaxsal.errors import require
from jaxsal.image.checks import checked_weights, is_on_host
from jaxsal.image.scaling import PIXELS
from jaxsal.metrics.distributions import EPSILON, Map, Score
from jaxsal.metrics.moments import aligned, predicted_masses, standardised

Counts = Num[ArrayLike, "*batch h w"]


def fixation_counts(points: Float[ArrayLike, "*batch n 2"], shape: tuple[int, int]) -> np.ndarray:
    """Count the points in each pixel, on the host.

    To change the resolution, scale the points: shrinking the counts would lose some.

    Args:
        points: [..., n, 2], as (x, y) in pixels from the image's top-left corner. Points outside
            the image are not counted, nor are NaN points, which can pad a batch.
        shape: the map's (height, width).

    Returns:
        A NumPy int32 array [..., height, width].
    """
    places = np.asarray(points, float)
    places = places.reshape(0, 2) if places.shape == (0,) else places
    require(
        places.ndim >= 2 and places.shape[-1] == 2,
        f"expected (x, y) points of shape [..., n, 2], not {list(places.shape)}",
    )
    require(len(shape) == 2 and min(shape) >= 1, f"shape must be (height, width), not {shape}")
    batch, (height, width) = places.shape[:-2], shape
    x, y = places[..., 0], places[..., 1]
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    index = y[inside].astype(int) * width + x[inside].astype(int)
    if batch:
        index += np.ravel_multi_index(inside.nonzero()[:-1], batch) * (height * width)
    counts = np.bincount(index, minlength=math.prod(batch) * height * width)
    return counts.reshape(*batch, height, width).astype(np.int32)


def nss(
    prediction: Map, fixations: Counts, *, weights: ArrayLike | None = None, ddof: int = 0
) -> Score:
    """Normalised scanpath saliency: the mean of the standardised map over the fixations.

    Args:
        prediction: maps, [..., height, width], at any scale.
        fixations: whole counts per pixel, of the same size. A blurred map is refused, or gives NaN
            if it is traced.
        weights: pixel areas for the map's mean and deviation. 0 leaves out a pixel and its
            fixations.
        ddof: subtracted from the number of pixels in the variance; MATLAB uses 1.

    Returns:
        [...], in standard deviations; 0 is chance and higher is better. NaN without fixations.

    >>> counts = fixation_counts([(2, 0), (2, 1)], (2, 3))
    >>> round(float(nss(jnp.array([[1, 2, 3], [4, 5, 9]]), counts)), 4)
    0.7746
    """
    return nss_or(jnp.nan, prediction, fixations, weights, ddof)


def information_gain(
    prediction: Map,
    fixations: Counts,
    baseline: Map | None = None,
    *,
    weights: ArrayLike | None = None,
) -> Score:
    """The mean, over the fixations, of log₂(prediction / baseline), with both scaled to sum 1.

    Args:
        prediction: densities, [..., height, width], at any scale. One with negative values is
            raised to a minimum of 0, and one of zeros counts as uniform.
        fixations: whole counts per pixel, of the same size; see `fixation_counts`.
        baseline: densities of the same size, or None for a uniform one.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves out a pixel and its
            fixations.

    Returns:
        [...], in bits per fixation; higher is better. NaN without fixations.
    """
    return _information_gain(
        prediction, checked_counts(fixations), baseline, checked_weights(weights)
    )


def nss_or(
    default: float, prediction: Map, fixations: Counts, weights: ArrayLike | None, ddof: int = 0
) -> Score:
    """`nss`, with `default` for an image without fixations."""
    return _nss(prediction, checked_counts(fixations), checked_weights(weights), ddof, default)


def checked_counts(fixations: Counts) -> Any:
    """Refuse a blurred map, where its values are on the host. NaN passes, and gives a NaN score."""
    if not is_on_host(fixations):
        return fixations
    counts = np.asarray(fixations)
    require(counts.size, f"expected fixation counts [..., height, width], not {list(counts.shape)}")
    if counts.dtype.kind in "biu":
        is_wrong = counts.min() < 0
    else:
        is_whole = counts == np.abs(np.rint(counts))
        is_wrong = not is_whole.all() and np.isfinite(counts[~is_whole]).any()
    require(
        not is_wrong,
        "fixations must be whole counts, not a blurred map; see metrics.fixation_counts",
    )
    return counts


def if_fixated(score: Array, fixations: Array, default: float = jnp.nan) -> Array:
    """`default` where there are no fixations, and NaN where they are not counts."""
    values = fixations.astype(jnp.float32)
    total = jnp.where(values == jnp.abs(jnp.rint(values)), values, jnp.nan).sum(PIXELS)
    is_valid = jnp.isfinite(total) & jnp.isfinite(score)
    return jnp.where(is_valid, jnp.where(total > 0, score, default), jnp.nan)


@partial(jax.jit, static_argnums=3)
def _nss(
    prediction: Map, fixations: Counts, weights: ArrayLike | None, ddof: int, default: float
) -> Score:
    prediction, fixations, weights = aligned(prediction, fixations, weights=weights)
    score = _mean_over(standardised(prediction, weights), fixations)
    if ddof:
        score *= jnp.sqrt(1 - ddof / jnp.maximum((weights > 0).sum(PIXELS), ddof))
    return if_fixated(score, fixations, default)


@jax.jit
def _information_gain(
    prediction: Map, fixations: Counts, baseline: Map | None, weights: ArrayLike | None
) -> Score:
    given = () if baseline is None else (baseline,)
    prediction, fixations, *base, areas = aligned(prediction, fixations, *given, weights=weights)
    expected = predicted_masses(base[0], areas) if base else areas
    bits = jnp.log2((predicted_masses(prediction, areas) + EPSILON) / (expected + EPSILON))
    return if_fixated(_mean_over(bits, fixations), fixations)


def _mean_over(values: Array, fixations: Array) -> Array:
    return (values * fixations).sum(PIXELS) / jnp.maximum(fixations.sum(PIXELS), 1)
