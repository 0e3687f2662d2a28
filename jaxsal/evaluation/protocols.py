"""All the metrics of one image at once, under a named protocol. docs/evaluation.md has each."""

import copy
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal

import jax
import numpy as np
from jax import Array

from jaxsal import metrics
from jaxsal.choices import Projection
from jaxsal.errors import require
from jaxsal.hardware import LEAST_MEMORY
from jaxsal.io.resizing import Shape
from jaxsal.metrics.distributions import EPSILON
from jaxsal.metrics.fixations import checked_counts
from jaxsal.metrics.ranks import Fixated, fixated_pixels, roc_areas
from jaxsal.sphere.area import row_areas

_ROW = 1024
_SPIRAL_POINTS = 1_256_637


@dataclass(frozen=True)
class Protocol:
    """How a protocol departs from the default.

    Attributes:
        matlab: fixations count once a pixel, NSS has ddof 1, AUC is Judd's, the shuffled AUC has
            Borji's thresholds, and SIM stretches both maps to [0, 1] first.
        sphere: "area" weights every metric; "spiral" weights only those between maps, by golden-
            spiral points; "sine" multiplies the maps themselves. Both take KLD both ways.
        shape: what both maps are resized to, in place of the truth's own size.
    """

    projection: Projection | None = None
    matlab: bool = False
    sphere: Literal["area", "spiral", "sine"] = "area"
    shape: Shape | None = None


PROTOCOLS = {
    "default": Protocol(),
    "mit": Protocol("flat", matlab=True),
    "mds": Protocol("flat", matlab=True, shape=(288, 384)),
    "salient360-2017": Protocol("sphere", matlab=True, sphere="spiral"),
    "salient360-2018": Protocol("sphere", matlab=True, sphere="sine"),
}


class Judge:
    """What is known of one image, ready to score any number of predictions of its shape.

    Args:
        truth: the human map.
        fixations: counts a pixel. Without any, only the metrics between maps are given.
        others: counts of other images' fixations, or any weights, as the shuffled AUC's negatives.
        baseline: the density that information gain is measured over.
        covered: a mask of the pixels to score, if not all.
        projection: "flat" or "sphere".
        protocol: one of `PROTOCOLS`.
        threshold_auc: whether to add that metric.

    Returns:
        A function from a prediction [height, width] to its scores by name.

    >>> truth, fixations = np.array([[0, 0, 1], [1, 2, 4]]), np.array([[0, 0, 1], [0, 0, 1]])
    >>> judge = Judge(truth, fixations, protocol="mit")
    >>> round(judge(np.array([[1, 2, 3], [4, 5, 9]]))["nss"], 4)
    0.7071
    """

    def __init__(
        self,
        truth: np.ndarray,
        fixations: np.ndarray | None = None,
        *,
        others: np.ndarray | None = None,
        baseline: np.ndarray | None = None,
        covered: np.ndarray | None = None,
        projection: Projection = "flat",
        protocol: str = "default",
        threshold_auc: bool = False,
    ):
        self.rules = rules = get_protocol(protocol, projection)
        require(np.ndim(truth) == 2, f"a map is [height, width], not {list(np.shape(truth))}")
        self.shape, self._covered = (len(truth), len(truth[0])), covered
        self.threshold_auc = threshold_auc
        self._weights = _weights(self.shape, rules.sphere if projection == "sphere" else None)
        if covered is not None:
            self._weights = tuple(self._packed(covered, False) * w for w in self._weights)
        self._truth = self._packed(truth)
        self._baseline = None if baseline is None else self._packed(baseline)
        self._others = self._packed(others, False) if others is not None and others.any() else None
        self._counts, self._fixated = self._counted(fixations)

    def with_fixations(self, fixations: np.ndarray) -> "Judge":
        judge = copy.copy(self)
        judge._counts, judge._fixated = self._counted(fixations)
        return judge

    def with_truth(self, truth: np.ndarray) -> "Judge":
        """A judge of maps against this one alone."""
        judge = copy.copy(self)
        judge._truth, judge._counts, judge._fixated = self._packed(truth), None, None
        return judge

    def __call__(self, prediction: np.ndarray) -> dict[str, float]:
        known = (
            self._truth,
            self._others,
            self._baseline,
            self._counts,
            self._fixated,
            *self._weights,
        )
        scores = _measure(self._packed(prediction), *known, self.rules, self.threshold_auc)
        return {name: float(value) for name, value in jax.device_get(scores).items()}

    def _counted(self, counts: np.ndarray | None) -> tuple[Array | None, Fixated | None]:
        counts = counts if counts is None or self._covered is None else counts * self._covered
        if counts is None or not counts.any():
            return None, None
        counts = checked_counts(counts) > 0 if self.rules.matlab else checked_counts(counts)
        return self._packed(counts, False), fixated_pixels(counts)

    def _packed(self, values: np.ndarray, is_map: bool = True) -> Array:
        values = np.asarray(values)
        require(
            values.shape == self.shape,
            f"a map of shape {list(values.shape)} is not the truth's {list(self.shape)}",
        )
        if is_map and self.rules.sphere == "sine":
            values = values * np.sin(np.linspace(0, np.pi, len(values)))[:, None] + EPSILON
        return _pack(values)


def get_protocol(name: str, projection: Projection) -> Protocol:
    require(name in PROTOCOLS, f"no protocol {name}; there are {', '.join(PROTOCOLS)}")
    wanted = PROTOCOLS[name].projection
    require(
        wanted in (None, projection), f"the {name} protocol is for {wanted} data, not {projection}"
    )
    return PROTOCOLS[name]


def _pack(values: np.ndarray) -> Array:
    """Pixels in a block of one of few sizes, so that few are compiled. Padding gets weight 0."""
    step = max(1 << max(values.size.bit_length() - 3, 0), _ROW)
    block = np.empty(-(-values.size // step) * step, np.float32)
    block[: values.size].reshape(values.shape)[...], block[values.size :] = values, 0
    return jax.device_put(block.reshape(-1, _ROW))


@lru_cache(maxsize=4)
def _weights(shape: Shape, sphere: str | None) -> tuple[Array, ...]:
    """For the metrics between maps, and for those on fixations."""
    plain = _pack(np.ones(shape, bool))
    if sphere == "area":
        areas = _pack(np.broadcast_to(row_areas(shape)[:, None], shape))
        return areas, areas
    return (_pack(_spiral_counts(shape)) if sphere == "spiral" else plain), plain


def _spiral_counts(shape: Shape) -> np.ndarray:
    """Sampling each point's nearest pixel is weighting each pixel by its number of points."""
    index = np.arange(_SPIRAL_POINTS)
    down = np.arccos(1 - (2 * index + 1) / _SPIRAL_POINTS) / np.pi
    around = (index * (3 - np.sqrt(5)) / 2) % 1
    return metrics.fixation_counts(np.column_stack([around * shape[1], down * shape[0]]), shape)


@partial(jax.jit, static_argnums=(8, 9), compiler_options=LEAST_MEMORY)
def _measure(
    prediction: Array,
    truth: Array,
    others: Array | None,
    baseline: Array | None,
    counts: Array | None,
    fixated: Fixated,
    weights: Array,
    areas: Array,
    rules: Protocol,
    threshold_auc: bool,
) -> dict[str, Array]:
    scores = {
        "cc": metrics.cc(prediction, truth, weights=weights),
        "kld": metrics.kld(prediction, truth, weights=weights),
        "sim": metrics.sim(prediction, truth, weights=weights, stretch=rules.matlab),
    }
    if rules.sphere != "area":
        scores["kld"] = (scores["kld"] + metrics.kld(truth, prediction, weights=weights)) / 2
    if threshold_auc:
        scores["threshold_auc"] = metrics.threshold_auc(prediction, truth, weights=weights)
    if counts is None:
        return scores

    scores["nss"] = metrics.nss(prediction, counts, weights=areas, ddof=int(rules.matlab))
    negatives = areas if others is None else others
    scores |= roc_areas(prediction, fixated, areas, negatives, coarse_shuffle=rules.matlab)
    scores |= {"auc": scores["auc_judd"]} if rules.matlab else {}
    if others is None:
        del scores["shuffled_auc"]
    if baseline is not None and not rules.matlab:
        scores["information_gain"] = metrics.information_gain(
            prediction, counts, baseline, weights=areas
        )
    return scores
