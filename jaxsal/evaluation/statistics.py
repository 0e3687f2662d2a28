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
    from scipy.stats import bootstrap  # Slow to import.

    mean = float(values.mean())
    if not np.ptp(values):
        return Estimate(mean, mean, mean)
    options = {"n_resamples": _RESAMPLES, "batch": max(10**6 // len(values), 1), "rng": 0}
    low, high = bootstrap([values], np.mean, method="percentile", **options).confidence_interval
    return Estimate(mean, float(low), float(high))


def estimates(scores: Scores) -> Table:
    """For each output, each metric over the images that have it."""
    return {output: _estimated(row) for output, row in scores.values.items()}


def differences(scores: Scores) -> Table:
    """For each two models, the first's scores less the second's, image by image."""
    rows = scores.values
    return {
        f"{a} - {b}": _estimated({name: rows[a][name] - rows[b][name] for name in rows[a]})
        for a, b in combinations(scores.models, 2)
    }


def _estimated(row: dict[str, np.ndarray]) -> dict[str, Estimate]:
    known = {name: values[np.isfinite(values)] for name, values in row.items()}
    return {name: estimate(values) for name, values in known.items() if len(values)}
