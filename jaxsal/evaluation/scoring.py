"""Scores for each image of a data set, in memory that does not grow with the maps."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from jaxsal import metrics
from jaxsal.data.example import Example, Split, fit_map
from jaxsal.errors import require
from jaxsal.evaluation.baselines import PRIOR_NAMES, observer_agreement, prior
from jaxsal.evaluation.protocols import Judge, get_protocol
from jaxsal.evaluation.sources import MapSource
from jaxsal.io.images import Shape, fit_within
from jaxsal.threads import in_threads

METRICS = {
    "cc": "CC",
    "kld": "KLD",
    "sim": "SIM",
    "nss": "NSS",
    "threshold_auc": "threshold AUC",
    "auc": "AUC",
    "auc_judd": "AUC-Judd",
    "auc_borji": "AUC-Borji",
    "shuffled_auc": "sAUC",
    "information_gain": "IG",
    "emd": "EMD",
}
_SHOWN, _THUMBNAIL = 4, 320


class Shown(NamedTuple):
    """An image for the report, with the first model's CC and small copies of both maps."""

    cc: float
    example: Example
    truth: np.ndarray
    prediction: np.ndarray


@dataclass
class Scores:
    """`values[output]` is [image, metric], with NaN for no score.

    `models` names each model's final output.
    """

    images: list[str] = field(default_factory=list)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    without_fixations: int = 0
    best: list[Shown] = field(default_factory=list)
    worst: list[Shown] = field(default_factory=list)

    @property
    def columns(self) -> dict[str, int]:
        """The metrics that were measured, and their places."""
        known = ~np.isnan(self.values[self.models[0]]).all(axis=0)
        return {name: index for index, name in enumerate(METRICS) if known[index]}


def score(
    split: Split,
    sources: Mapping[str, MapSource],
    *,
    protocol: str = "default",
    threshold_auc: bool = False,
    emd: bool = False,
) -> Scores:
    """Resize each prediction to its truth and score it, beside the prior and the observers.

    One source's outputs keep their own names. Of several, each gives its final output alone.
    """
    examples, projection = split.examples, split.examples[0].projection
    rules, everyone = get_protocol(protocol, projection), _Everyone(examples)

    def measure(example: Example) -> tuple[dict[str, dict[str, float]], Shown] | None:
        truth = example.truth(rules.shape)
        if not truth.any():
            return None
        shape = truth.shape[0], truth.shape[1]
        floor, counts = prior(shape, projection), example.counts(shape)
        judge = Judge(
            truth,
            counts,
            others=everyone.counts(shape) - counts,
            baseline=floor,
            projection=projection,
            protocol=protocol,
            threshold_auc=threshold_auc,
        )
        maps = _outputs(sources, example) | {PRIOR_NAMES[projection]: floor}
        rows = {}
        for output, values in maps.items():
            require(np.isfinite(values).all(), f"the {output} map of {example.name} is not finite")
            prediction = fit_map(values, shape, projection)
            rows[output] = judge(prediction)
            if emd:
                rows[output]["emd"] = float(
                    metrics.emd(prediction, truth, on_sphere=projection == "sphere")
                )
        if agreement := observer_agreement(example, judge):
            rows["observers"] = agreement
        final, small = next(iter(maps)), fit_within(example.shape, _THUMBNAIL)
        pair = (fit_map(values, small, projection) for values in (truth, maps[final]))
        return rows, Shown(rows[final]["cc"], example, *pair)

    scores = Scores(skipped=list(split.skipped))
    results = tqdm(in_threads(measure, examples), "scoring", len(examples), False, disable=None)
    for example, result in zip(examples, results, strict=True):
        if result is None:
            scores.skipped.append(example.name)
            continue
        rows, shown = result
        for output, row in rows.items():
            if output not in scores.values:
                scores.values[output] = np.full((len(examples), len(METRICS)), np.nan)
            scores.values[output][len(scores.images)] = [row.get(name, np.nan) for name in METRICS]
        scores.images.append(example.name)
        scores.without_fixations += not len(example.fixations)
        scores.best = heapq.nlargest(_SHOWN, [*scores.best, shown], key=lambda s: s.cc)
        scores.worst = heapq.nsmallest(_SHOWN, [*scores.worst, shown], key=lambda s: s.cc)
    require(scores.values, "every ground-truth map is empty")
    scores.values = {output: table[: len(scores.images)] for output, table in scores.values.items()}
    scores.models = list(scores.values)[: len(sources)]
    return scores


def _outputs(sources: Mapping[str, MapSource], example: Example) -> dict[str, np.ndarray]:
    if len(sources) == 1:
        return dict(next(iter(sources.values()))(example))
    return {name: next(iter(source(example).values())) for name, source in sources.items()}


class _Everyone:
    """All images' fixations, rescaled to any shape."""

    def __init__(self, examples: Sequence[Example]):
        self.examples = examples
        self.counts = lru_cache(maxsize=4)(self._counts)

    def _counts(self, shape: Shape) -> np.ndarray:
        total = np.zeros(shape, np.int32)
        for start in range(0, len(self.examples), 256):
            points = [example.points(shape) for example in self.examples[start : start + 256]]
            total += metrics.fixation_counts(np.concatenate(points), shape)
        return total
