"""Means over images, and how far another sample of images might move them."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from jaxsal.evaluation.scoring import Scores

_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A mean, and its 95% percentile bootstrap interval."""

    mean: float
    low: float
    high: float


Table = dict[str, dict[str, Estimate]]


def estimate(values: np.ndarray) -> Estimate:
    rng = np.random.default_rng(0)
    means = [values[rng.integers(len(values), size=len(values))].mean() for _ in range(_RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    return Estimate(float(values.mean()), float(low), float(high))


def estimates(scores: Scores) -> Table:
    """For each output, each metric over the images that have it."""
    return {output: _columns(table, scores) for output, table in scores.values.items()}


def differences(scores: Scores) -> Table:
    """For each two models, the first's scores less the second's, image by image."""
    pairs = combinations(scores.models, 2)
    return {f"{a} - {b}": _columns(scores.values[a] - scores.values[b], scores) for a, b in pairs}


def _columns(table: np.ndarray, scores: Scores) -> dict[str, Estimate]:
    known = {name: table[~np.isnan(table[:, i]), i] for name, i in scores.columns.items()}
    return {name: estimate(values) for name, values in known.items() if len(values)}
