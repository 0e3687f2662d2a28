"""A floor and a ceiling for any model: the prior alone, and other observers."""

from functools import lru_cache

import numpy as np

from jaxsal import sphere
from jaxsal.choices import Projection
from jaxsal.data.example import Example
from jaxsal.evaluation.protocols import Judge
from jaxsal.io.resizing import Shape, fit_map
from jaxsal.sphere.area import row_areas

PRIOR_NAMES = {"flat": "centre_prior", "sphere": "equator_prior"}
_FOLDS, _PRIOR_SHARE = 4, 0.1
_HELD_OUT = ("nss", "auc", "auc_judd", "auc_borji", "shuffled_auc", "information_gain")


@lru_cache(maxsize=4)
def prior(shape: Shape, projection: Projection) -> np.ndarray:
    """A Gaussian whose deviation is a quarter of each side, or `sphere.latitude_prior`."""
    if projection == "sphere":
        return fit_map(np.asarray(sphere.latitude_prior((512, 1024))), shape, projection)
    rows, columns = (
        np.exp(-8 * ((np.arange(n, dtype=np.float32) + 0.5) / n - 0.5) ** 2) for n in shape
    )
    return np.outer(rows, columns)


def observer_agreement(example: Example, judge: Judge) -> dict[str, float]:
    """How well observers predict each other; nothing where fewer than two are known.

    For the metrics on fixations, each quarter of the observers is predicted by the map of the
    rest. CC is the noise ceiling: the correlation between two halves, stepped up to the whole.
    """
    known = example.observers
    if known is None or not example.sigma or len(np.unique(known)) < 2:
        return {}
    fold = np.unique(known, return_inverse=True)[1] % _FOLDS
    groups = [example.seen_by(fold == index) for index in range(fold.max() + 1)]
    maps = [group.truth(judge.shape) for group in groups]
    floor = prior(judge.shape, example.projection)
    area = (
        row_areas(judge.shape)[:, None].astype(np.float32) if example.projection == "sphere" else 1
    )

    rows = []
    for index, group in enumerate(groups):
        rest = sum(maps[:index] + maps[index + 1 :])
        mixed = (1 - _PRIOR_SHARE) * rest / np.sum(rest * area) + _PRIOR_SHARE * floor / np.sum(
            floor * area
        )
        rows.append(judge.with_fixations(group.counts(judge.shape))(mixed))
    sizes = [len(group.fixations) for group in groups]
    scores = {
        n: float(np.average([row[n] for row in rows], weights=sizes))
        for n in _HELD_OUT
        if n in rows[0]
    }
    halves = max(judge.with_truth(np.sum(maps[::2], 0))(np.sum(maps[1::2], 0))["cc"], 0)
    return {"cc": (2 * halves / (1 + halves)) ** 0.5} | scores
