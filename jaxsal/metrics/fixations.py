"""Metrics that compare a map with fixations."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Num

from jaxsal.errors import require
from jaxsal.image.scaling import PIXELS
from jaxsal.metrics.distributions import Map, Score
from jaxsal.metrics.moments import aligned, standardised


def fixation_counts(points: Float[ArrayLike, "n 2"], shape: tuple[int, int]) -> np.ndarray:
    """How many (x, y) points fall in each pixel. The image's top-left corner is (0, 0).

    To change the resolution, scale the points: shrinking the counts would lose some.
    """
    x, y = np.floor(np.asarray(points)).astype(int).reshape(-1, 2).T
    inside = (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])
    counts = np.bincount((y * shape[1] + x)[inside], minlength=shape[0] * shape[1])
    return counts.reshape(shape).astype(np.int32)


def nss(
    prediction: Map, fixations: Num[ArrayLike, "*batch h w"], *, weights: ArrayLike | None = None
) -> Score:
    """Normalised scanpath saliency: the mean of the standardised map over the fixations.

    `fixations` holds counts; a blurred map is refused, or gives NaN when it is traced. Weights
    enter the map's mean and deviation. An image without fixations has no score: NaN.

    >>> counts = fixation_counts([(2, 0), (2, 1)], (2, 3))
    >>> round(float(nss(jnp.array([[1, 2, 3], [4, 5, 9]]), counts)), 4)
    0.7746
    """
    require(
        isinstance(fixations, jax.core.Tracer) or _are_counts(jnp.asarray(fixations)).all(),
        "fixations must be whole counts, not a blurred map; see metrics.fixation_counts",
    )
    return _nss(prediction, fixations, weights)


@jax.jit
def _nss(prediction: ArrayLike, fixations: ArrayLike, weights: ArrayLike | None) -> Array:
    prediction, fixations, weights = aligned(prediction, fixations, weights)
    count = fixations.sum(PIXELS)
    score = (standardised(prediction, weights) * fixations).sum(PIXELS) / jnp.maximum(count, 1)
    return jnp.where((count > 0) & _are_counts(fixations), score, jnp.nan)


@jax.jit
def _are_counts(fixations: Array) -> Array:
    values = fixations.astype(jnp.float32)
    return (values == jnp.abs(jnp.rint(values))).all(PIXELS)
