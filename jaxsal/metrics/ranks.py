"""The areas under ROC curves. Positives are fixations; each function says what its negatives are.

Ties are exact, and nothing is sampled. The map is never sorted: only its values at the fixations.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike

from jaxsal.image.autodiff import varying_zero
from jaxsal.image.checks import are_finite, checked_maps, checked_weights, is_on_host
from jaxsal.image.scaling import safe_divide
from jaxsal.metrics.distributions import ROUNDING, Map, Score
from jaxsal.metrics.fixations import Counts, checked_counts, if_fixated
from jaxsal.metrics.moments import masked, pixel_weights, total_weight, unit_range

_LEVELS = 10
_MOST_PARTS = 64


class Fixated(NamedTuple):
    """Flat pixel indices and their counts. Entries of count 0 are padding."""

    pixels: Array
    counts: Array


def auc(prediction: Map, fixations: Counts, *, weights: ArrayLike | None = None) -> Score:
    """The chance that a fixation outscores a pixel drawn by area from the map; ties count half.

    Args:
        prediction: maps, [..., height, width], at any scale.
        fixations: whole counts per pixel, of the same size; see `fixation_counts`.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves out a pixel and its
            fixations.

    Returns:
        [...], from 0 to 1; 0.5 is chance and higher is better. NaN without fixations.

    >>> counts = jnp.array([[0, 0, 1], [0, 0, 1]])
    >>> round(float(auc(jnp.array([[1, 2, 3], [4, 5, 9]]), counts)), 4)
    0.6667
    """
    return _score("auc", prediction, fixations, weights)


def auc_judd(prediction: Map, fixations: Counts, *, weights: ArrayLike | None = None) -> Score:
    """Judd's AUC: the negatives are the unfixated pixels, and the thresholds the fixated values.

    Args:
        prediction: maps, [..., height, width], at any scale.
        fixations: whole counts per pixel, of the same size; see `fixation_counts`.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves out a pixel and its
            fixations.

    Returns:
        [...], from 0 to 1; 0.5 is chance and higher is better. NaN without fixations.
    """
    return _score("auc_judd", prediction, fixations, weights)


def auc_borji(prediction: Map, fixations: Counts, *, weights: ArrayLike | None = None) -> Score:
    """`auc` with thresholds at tenths of the map's range.

    The original draws random pixels as negatives; this is the value that its draws average to.

    Args:
        prediction: maps, [..., height, width], at any scale.
        fixations: whole counts per pixel, of the same size; see `fixation_counts`.
        weights: pixel areas, 0 or more, broadcast against the maps. 0 leaves out a pixel and its
            fixations.

    Returns:
        [...], from 0 to 1; 0.5 is chance and higher is better. NaN without fixations.
    """
    return _score("auc_borji", prediction, fixations, weights)


def shuffled_auc(
    prediction: Map, fixations: Counts, others: Counts, *, weights: ArrayLike | None = None
) -> Score:
    """The AUC whose negatives are other images' fixations, so that a centre bias earns nothing.

    Args:
        prediction: maps, [..., height, width], at any scale.
        fixations: whole counts per pixel, of the same size; see `fixation_counts`.
        others: counts of other images' fixations, with their points scaled to this size.
        weights: a mask: fixations of both kinds are left out where it is 0. Other values have no
            effect, since no pixels are drawn.

    Returns:
        [...], from 0 to 1; 0.5 is chance and higher is better. NaN without fixations.
    """
    return _score("shuffled_auc", prediction, fixations, weights, checked_counts(others))


def fixated_pixels(counts: Counts) -> Fixated:
    """Counts on the host list only their fixated pixels. Others must list all."""
    flat = counts.reshape(*counts.shape[:-2], -1)  # type: ignore[union-attr]
    if not is_on_host(flat):
        return Fixated(jnp.broadcast_to(jnp.arange(flat.shape[-1]), flat.shape), jnp.asarray(flat))
    rows = np.asarray(flat).reshape(-1, flat.shape[-1])
    found = [np.flatnonzero(row != 0) for row in rows]
    # A power of two, so that few sizes are compiled.
    size = max(1 << (max(map(len, found)) - 1).bit_length(), 16)
    index = np.zeros((len(rows), size), np.int32)
    count = np.zeros((len(rows), size), np.float32)
    for i, places in enumerate(found):
        index[i, : len(places)], count[i, : len(places)] = places, rows[i, places]
    return Fixated(*(x.reshape(*flat.shape[:-1], size) for x in (index, count)))  # type: ignore[arg-type]


def roc_areas(
    values: Array, fixated: Fixated, areas: Array, others: Array, *, coarse_shuffle: bool = False
) -> dict[str, Array]:
    """All four areas for one map, from one pass over it; jit drops what a caller leaves unused.

    Pixels of area 0 are left out, with their fixations. NaN or infinity elsewhere gives NaN.
    `coarse_shuffle` gives the shuffled AUC Borji's thresholds, as the MATLAB benchmark does.
    """
    others = masked(others, areas)
    fixated = fixated._replace(counts=masked(fixated.counts, areas.ravel()[fixated.pixels]))
    scaled = unit_range(values, areas)
    # Masked pixels may lie out of range.
    levels = jnp.floor(_LEVELS * (scaled + ROUNDING)).astype(int).clip(0, _LEVELS).ravel()
    found, hits, own_area = lax.sort(
        (
            jnp.where(fixated.counts > 0, values.ravel()[fixated.pixels], jnp.inf),
            fixated.counts / fixated.counts.sum(),
            jnp.where(fixated.counts > 0, areas.ravel()[fixated.pixels], 0),
        )
    )
    slots, own_slots = _slots(values.ravel(), found), _slots(found, found)
    size = 2 * len(found) + 1
    pixels, shuffled = (_histogram(slots, mass.ravel(), size) for mass in (areas, others))
    positives = _histogram(own_slots, hits, size)
    unfixated = (pixels - _histogram(own_slots, own_area, size)).clip(0)

    own_levels = levels[fixated.pixels]
    coarse_positives = _histogram(own_levels, fixated.counts, _LEVELS + 1)
    coarse_pixels, coarse_shuffled = (
        _histogram(levels, mass.ravel(), _LEVELS + 1) for mass in (areas, others)
    )
    # Judd's thresholds are the fixated values, so negatives between two count with the lower one.
    merged = unfixated[1::2] + unfixated[2::2]
    highest = lax.cummax(jnp.where(positives[1::2] > 0, jnp.arange(len(found)), -1))
    judd = jnp.zeros(len(found) + 1).at[highest + 1].add(merged).at[0].add(unfixated[0])
    # With every pixel fixated there are no negatives, only rounding.
    judd = jnp.where(judd.sum() > ROUNDING * pixels.sum(), judd, jnp.nan)
    scores = {
        "auc": _area(positives, pixels),
        "auc_judd": _area(jnp.append(0, positives[1::2]), judd),
        "auc_borji": _area(coarse_positives, coarse_pixels),
        "shuffled_auc": _area(coarse_positives, coarse_shuffled)
        if coarse_shuffle
        else _area(positives, shuffled),
    }
    is_valid = are_finite(masked(values, areas))
    return {name: jnp.where(is_valid, score, jnp.nan) for name, score in scores.items()}


def _score(
    name: str,
    prediction: Map,
    fixations: Counts,
    weights: ArrayLike | None,
    others: Counts | None = None,
) -> Score:
    counts = [checked_counts(fixations), *([] if others is None else [others])]
    return _batched(name, prediction, counts, fixated_pixels(counts[0]), checked_weights(weights))


@partial(jax.jit, static_argnums=0)
def _batched(
    name: str, prediction: Map, counts: list[Array], fixated: Fixated, weights: ArrayLike | None
) -> Score:
    """`counts` holds the fixations, and then the shuffled AUC's negatives if there are any."""
    prediction, *counts = checked_maps(prediction, *counts, weights=weights)
    prediction = prediction.astype(jnp.result_type(prediction, jnp.float32))
    areas = pixel_weights(weights, prediction.shape[-2:])
    others = counts[1].astype(areas.dtype) if counts[1:] else areas

    @partial(jnp.vectorize, signature="(h,w),(h,w),(h,w),(n),(n)->()")
    def one(values: Array, areas: Array, others: Array, index: Array, count: Array) -> Array:
        return roc_areas(values, Fixated(index, count), areas, others)[name]

    scores = one(prediction, areas, others, *fixated)
    for fixations in counts:
        scores = if_fixated(scores, masked(fixations, areas))
    return jnp.where(are_finite(total_weight(areas)), scores, jnp.nan)


def _slots(values: Array, thresholds: Array) -> Array:
    """2i + 1 for a value equal to threshold i (the last of equal ones), 2i + 2 for one above it."""
    size = 1 << (len(thresholds) - 1).bit_length()
    table = jnp.pad(thresholds, (0, size - len(thresholds)), constant_values=jnp.inf)

    def at(index: Array) -> Array:
        return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def halve(step: int, last: Array) -> Array:
        higher = last + (size >> step)
        return jnp.where(at(higher) <= values, higher, last)

    start = jnp.zeros(values.shape, jnp.int32) + varying_zero(values, table).astype(jnp.int32)
    last = lax.fori_loop(1, size.bit_length(), halve, start)
    nearest = at(last)
    return jnp.where(
        values < nearest, 0, 2 * jnp.minimum(last, len(thresholds) - 1) + 1 + (values > nearest)
    )


def _histogram(slots: Array, masses: Array, size: int) -> Array:
    """Added up in parts, because one long float32 sum would lose its last terms."""
    parts = min(max(len(slots) // (8 * size), 1), _MOST_PARTS)
    places = slots + size * (jnp.arange(len(slots)) % parts)
    sums = (
        jnp.zeros(parts * size)
        .at[places]
        .add(masses, mode="promise_in_bounds", wrap_negative_indices=False)
    )
    return sums.reshape(parts, size).sum(0)


def _area(positives: Array, negatives: Array) -> Array:
    """The area under the ROC curve, from both classes' masses at rising scores."""
    beaten = (positives * (jnp.cumsum(negatives) - negatives / 2)).sum()
    return safe_divide(beaten, positives.sum() * negatives.sum())
