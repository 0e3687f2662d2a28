"""Losses: maps [..., height, width] in, one value per example out; lower is better.

Values and gradients are finite on empty and constant maps, and under an empty mask. NaN or infinity
in a map gives NaN for that example. On the sphere, pass `sphere.area_weights` as `weights`.
"""

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike

from jaxsal import metrics
from jaxsal.image.checks import are_finite, checked_weights
from jaxsal.image.scaling import PIXELS, safe_divide
from jaxsal.metrics.distributions import Map, Score
from jaxsal.metrics.fixations import nss_or
from jaxsal.metrics.moments import aligned

_EPSILON = 1e-7


def kld_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """The Kullback-Leibler divergence, `metrics.kld`.

    Args:
        prediction: non-negative maps, [..., height, width], at any scale.
        truth: ground-truth maps of the same size, at any scale.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], in nats, from 0 up.
    """
    return metrics.kld(prediction, truth, weights=weights)


def cc_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """1 − `metrics.cc`.

    Args:
        prediction: maps, [..., height, width], at any scale.
        truth: ground-truth maps of the same size, at any scale.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], from 0 to 2.
    """
    return 1 - metrics.cc(prediction, truth, weights=weights)


def sim_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """1 − `metrics.sim`.

    Args:
        prediction: non-negative maps, [..., height, width], at any scale.
        truth: ground-truth maps of the same size, at any scale.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], from 0 to 1.
    """
    return 1 - metrics.sim(prediction, truth, weights=weights)


def nss_loss(prediction: Map, fixations: ArrayLike, *, weights: ArrayLike | None = None) -> Score:
    """−`metrics.nss`.

    Args:
        prediction: maps, [..., height, width], at any scale.
        fixations: whole counts per pixel, of the same size; see `metrics.fixation_counts`.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves out a pixel and its
            fixations.

    Returns:
        [...], in standard deviations. It is 0 for an image without fixations.
    """
    return -nss_or(0.0, prediction, fixations, weights)


def bce_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """Binary cross-entropy, averaged over the pixels.

    Args:
        prediction: maps in [0, 1], [..., height, width]. They are clipped to 1e-7 from either end.
        truth: ground-truth maps in [0, 1], of the same size.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], in nats per pixel, from 0 up.
    """
    return _bce(prediction, truth, checked_weights(weights))


def fusion_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """0.5·KLD + 0.25·(1 − CC) + 0.25·BCE (Djemai et al. 2020).

    Args:
        prediction: maps in [0, 1], [..., height, width].
        truth: maps in [0, 1], of the same size. Scale cube faces by the maximum over the whole
            sphere, not face by face.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], from 0 up.

    >>> round(float(fusion_loss(jnp.zeros((4, 6)), jnp.zeros((4, 6)))), 3)
    0.25
    """
    kld, cc, bce = (
        term(prediction, truth, weights=weights) for term in (kld_loss, cc_loss, bce_loss)
    )
    return 0.5 * kld + 0.25 * cc + 0.25 * bce


def density_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """KLD + 2·(1 − CC), which the shipped readouts are trained with.

    Args:
        prediction: non-negative maps, [..., height, width], at any scale.
        truth: ground-truth maps of the same size, at any scale.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], from 0 up.
    """
    kld, cc = (term(prediction, truth, weights=weights) for term in (kld_loss, cc_loss))
    return kld + 2 * cc


def msi_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """MSI-Net's KLD (Kroner et al. 2020), whose ε is 1e-7.

    Args:
        prediction: non-negative maps, [..., height, width], whose sums are far above ε.
        truth: ground-truth maps of the same size and kind.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], in nats. Its least value is slightly below 0, because of ε.
    """
    return _msi(prediction, truth, checked_weights(weights))


def mds_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """10·KLD − 2·CC − SIM (Polezhaev et al. 2024), with `stretch=True` in SIM.

    Args:
        prediction: non-negative maps, [..., height, width], at any scale.
        truth: ground-truth maps of the same size, at any scale.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves a pixel out.

    Returns:
        [...], from −3 up.

    >>> round(float(mds_loss(jnp.eye(4), jnp.eye(4))), 3)
    -3.0
    """
    overlap = metrics.sim(prediction, truth, weights=weights, stretch=True)
    kld, cc = (term(prediction, truth, weights=weights) for term in (metrics.kld, metrics.cc))
    return 10 * kld - 2 * cc - overlap


@jax.jit
def _bce(prediction: Map, truth: Map, weights: ArrayLike | None) -> Score:
    prediction, truth, weights = aligned(prediction, truth, weights=weights)
    p = prediction.clip(_EPSILON, 1 - _EPSILON)
    loss = -((truth * jnp.log(p) + (1 - truth) * jnp.log1p(-p)) * weights).sum(PIXELS)
    # Clipping would hide an infinite prediction.
    return jnp.where(are_finite(prediction) & jnp.isfinite(loss), loss, jnp.nan)


@jax.jit
def _msi(prediction: Map, truth: Map, weights: ArrayLike | None) -> Score:
    *maps, areas = aligned(prediction, truth, weights=weights)
    if weights is not None:
        # ε is absolute, so a mask must leave the values as they are.
        maps = [x * safe_divide(areas, areas.max(PIXELS, keepdims=True)) for x in maps]
    p, t = (safe_divide(x, x.sum(PIXELS, keepdims=True) + _EPSILON) for x in maps)
    return (t * jnp.log(_EPSILON + t / (_EPSILON + p))).sum(PIXELS)
