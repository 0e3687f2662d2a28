"""Means over images, and how far another sample of images might move them."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from jaxsal.evaluation.scoring import Scores

_RESAMPLES, _PERMUTATIONS = 2000, 19_999


class Estimate(NamedTuple):
    """A mean, and its 95% percentile bootstrap interval."""

    mean: float
    low: float
    high: float


class Difference(NamedTuple):
    """An `Estimate` of paired differences, and its two-sided p-value, alone and after Holm's."""

    mean: float
    low: float
    high: float
    p: float
    p_holm: float


Table = dict[str, dict[str, Estimate]]
Differences = dict[str, dict[str, Difference]]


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
    return {
        output: {name: estimate(values) for name, values in _known(row).items()}
        for output, row in scores.values.items()
    }


def differences(scores: Scores) -> Differences:
    """For each two models, the first's scores less the second's, image by image."""
    rows = scores.values
    paired = {
        (f"{a} - {b}", name): values
        for a, b in combinations(scores.models, 2)
        for name, values in _known(
            {name: rows[a][name] - rows[b][name] for name in rows[a]}
        ).items()
    }
    alone, table = list(map(permutation_p, paired.values())), Differences()
    for ((pair, name), values), *both in zip(paired.items(), alone, holm(alone), strict=True):
        table.setdefault(pair, {})[name] = Difference(*estimate(values), *both)
    return table


def permutation_p(paired: np.ndarray) -> float:
    """How often swapping the two models, image by image, gives a mean as far from 0.

    It is exact where there are fewer ways to swap than `_PERMUTATIONS`.
    """
    count, reach = len(paired), abs(paired.sum()) - 1e-12 * np.abs(paired).sum()
    if 2**count <= _PERMUTATIONS:
        bits = np.arange(2**count)[:, None] >> np.arange(count) & 1
        return float(np.mean(np.abs((1 - 2 * bits) @ paired) >= reach))
    rng, hits = np.random.default_rng(0), 1  # The data as it stands is one of them.
    for rows in np.array_split(np.arange(_PERMUTATIONS), -(-_PERMUTATIONS * count // 10**6)):
        swaps = rng.integers(2, size=(len(rows), count), dtype=bool)
        hits += np.sum(np.abs(paired.sum() - 2 * (swaps @ paired)) >= reach)
    return float(hits / (_PERMUTATIONS + 1))


def holm(p: Sequence[float]) -> list[float]:
    """Holm's step-down correction (1979), which bounds the chance of any false finding."""
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted[np.argsort(order)].tolist()


def _known(row: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    known = {name: values[np.isfinite(values)] for name, values in row.items()}
    return {name: values for name, values in known.items() if len(values)}
