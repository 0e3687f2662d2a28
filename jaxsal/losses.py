"""Losses: [..., height, width] in, one value an example out, lower is better.

Values and gradients are finite on empty and constant maps. `weights` are pixel areas.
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

_CERTAIN = 1e-7


def kld_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """`metrics.kld`, which is already a loss."""
    return metrics.kld(prediction, truth, weights=weights)


def cc_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """1 − CC."""
    return 1 - metrics.cc(prediction, truth, weights=weights)


def sim_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """1 − SIM."""
    return 1 - metrics.sim(prediction, truth, weights=weights)


def nss_loss(prediction: Map, fixations: ArrayLike, *, weights: ArrayLike | None = None) -> Score:
    """−NSS, and 0 for an image without fixations."""
    return -nss_or(0.0, prediction, fixations, weights)


def bce_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """Mean binary cross-entropy, for maps in [0, 1]."""
    return _bce(prediction, truth, checked_weights(weights))


def fusion_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """0.5·KLD + 0.25·(1 − CC) + 0.25·BCE (Djemai et al. 2020), for maps in [0, 1].

    Scale the truth by its maximum over the whole sphere, not face by face.

    >>> round(float(fusion_loss(jnp.zeros((4, 6)), jnp.zeros((4, 6)))), 3)
    0.25
    """
    kld, cc, bce = (
        term(prediction, truth, weights=weights) for term in (kld_loss, cc_loss, bce_loss)
    )
    return 0.5 * kld + 0.25 * cc + 0.25 * bce


def density_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """KLD + 2·(1 − CC), which the shipped readouts are trained with."""
    kld, cc = (term(prediction, truth, weights=weights) for term in (kld_loss, cc_loss))
    return kld + 2 * cc


def msi_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """MSI-Net's KLD (Kroner et al. 2020), whose ε is 1e-7."""
    return _msi(prediction, truth, checked_weights(weights))


def mds_loss(prediction: Map, truth: Map, *, weights: ArrayLike | None = None) -> Score:
    """10·KLD − 2·CC − SIM (Polezhaev et al. 2024); this SIM stretches both maps to [0, 1] first.

    >>> round(float(mds_loss(jnp.eye(4), jnp.eye(4))), 3)
    -3.0
    """
    overlap = metrics.sim(prediction, truth, weights=weights, stretch=True)
    kld, cc = (term(prediction, truth, weights=weights) for term in (metrics.kld, metrics.cc))
    return 10 * kld - 2 * cc - overlap


@jax.jit
def _bce(prediction: Map, truth: Map, weights: ArrayLike | None) -> Score:
    prediction, truth, weights = aligned(prediction, truth, weights=weights)
    p = prediction.clip(_CERTAIN, 1 - _CERTAIN)
    loss = -((truth * jnp.log(p) + (1 - truth) * jnp.log1p(-p)) * weights).sum(PIXELS)
    # Clipping would hide an infinite prediction.
    return jnp.where(are_finite(prediction) & jnp.isfinite(loss), loss, jnp.nan)


@jax.jit
def _msi(prediction: Map, truth: Map, weights: ArrayLike | None) -> Score:
    *maps, areas = aligned(prediction, truth, weights=weights)
    if weights is not None:
        # ε is absolute, so a mask must leave the values as they are.
        maps = [x * safe_divide(areas, areas.max(PIXELS, keepdims=True)) for x in maps]
    p, t = (safe_divide(x, x.sum(PIXELS, keepdims=True) + _CERTAIN) for x in maps)
    return (t * jnp.log(_CERTAIN + t / (_CERTAIN + p))).sum(PIXELS)
