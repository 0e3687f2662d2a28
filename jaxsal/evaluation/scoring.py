"""Scores for each image of a data set, in memory that does not grow with the maps."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from jaxsal import metrics
from jaxsal.choices import Projection
from jaxsal.data.example import Example, Split
from jaxsal.errors import require
from jaxsal.evaluation.baselines import PRIOR_NAMES, observer_agreement, prior
from jaxsal.evaluation.protocols import Judge, get_protocol
from jaxsal.evaluation.sources import MapSource
from jaxsal.evaluation.table import Metric
from jaxsal.io.resizing import Shape, fit_map, fit_within
from jaxsal.nn.density import finished
from jaxsal.sphere.area import row_areas
from jaxsal.threads import in_threads
from jaxsal.usercode import blamed_on, wanted_by

SHOWN, _THUMBNAIL = 4, 320
_UNITED = 10  # Other images, whose fixations the MATLAB benchmark shuffles against.


class Shown(NamedTuple):
    """An image for the report, with the first model's CC and small copies of both maps."""

    cc: float
    example: Example
    truth: np.ndarray
    prediction: np.ndarray


@dataclass
class Scores:
    """`values[output][metric]` has a score for each image, or NaN.

    `models` names each model's final output.
    """

    metrics: dict[str, Metric]
    images: list[str] = field(default_factory=list)
    values: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    without_fixations: int = 0
    best: list[Shown] = field(default_factory=list)
    worst: list[Shown] = field(default_factory=list)

    def rename_first(self, name: str) -> None:
        old, self.models[0] = self.models[0], name
        self.values = {name if key == old else key: row for key, row in self.values.items()}


def score(
    split: Split, sources: Mapping[str, MapSource], protocol: str, table: dict[str, Metric]
) -> Scores:
    """Resize each prediction to its truth and score it, beside the prior and the observers.

    One source's outputs keep their own names. Of several, each gives its final output alone.
    """
    examples, projection = split.examples, split.examples[0].projection
    rules = get_protocol(protocol, projection)
    everyone = _Everyone(examples, rules.matlab)

    def measure(example: Example) -> tuple[dict[str, dict[str, float]], Shown] | None:
        truth = example.truth(rules.shape)
        if not truth.any():
            return None
        shape = truth.shape[0], truth.shape[1]
        floor, counts, covered = (
            prior(shape, projection),
            example.counts(shape),
            example.covered(shape),
        )
        judge = Judge(
            truth,
            counts,
            others=everyone.others(counts),
            baseline=floor,
            covered=covered,
            projection=projection,
            protocol=protocol,
            threshold_auc="threshold_auc" in table,
        )
        maps = _outputs(sources, example) | {PRIOR_NAMES[projection]: floor}
        rows = {}
        for output, values in maps.items():
            prediction = fit_map(values, shape, projection)
            rows[output] = judge(prediction)
            rows[output] |= _others(table, prediction, truth, counts, covered, projection)
        if agreement := observer_agreement(example, judge):
            rows["observers"] = agreement
        final, small = next(iter(maps)), fit_within(example.shape, _THUMBNAIL)
        pair = (fit_map(values, small, projection) for values in (truth, maps[final]))
        return rows, Shown(rows[final]["cc"], example, *pair)

    scores = Scores(table, skipped=list(split.skipped))
    results = tqdm(in_threads(measure, examples), "scoring", len(examples), False, disable=None)
    for example, result in zip(examples, results, strict=True):
        if result is None:
            scores.skipped.append(example.name)
            continue
        rows, shown = result
        for output, row in rows.items():
            columns = scores.values.setdefault(output, {})
            for name in row.keys() - columns.keys():
                columns[name] = np.full(len(examples), np.nan)
            for name, value in row.items():
                columns[name][len(scores.images)] = value
        scores.images.append(example.name)
        scores.without_fixations += not len(example.fixations)
        scores.best = heapq.nlargest(SHOWN, [*scores.best, shown], key=lambda s: s.cc)
        scores.worst = heapq.nsmallest(SHOWN, [shown, *scores.worst], key=lambda s: s.cc)
    require(scores.values, "every ground-truth map is empty")
    scores.values = {
        output: {name: row[name][: len(scores.images)] for name in table if name in row}
        for output, row in scores.values.items()
    }
    scores.models = list(scores.values)[: len(sources)]
    return scores


def _outputs(sources: Mapping[str, MapSource], example: Example) -> dict[str, np.ndarray]:
    if len(sources) == 1:
        return dict(next(iter(sources.values()))(example))
    return {name: next(iter(source(example).values())) for name, source in sources.items()}


def _others(
    table: Mapping[str, Metric],
    prediction: np.ndarray,
    truth: np.ndarray,
    counts: np.ndarray,
    covered: np.ndarray | None,
    projection: Projection,
) -> dict[str, float]:
    """The metrics that are functions of their own."""
    functions = {name: metric.function for name, metric in table.items() if metric.function}
    if not functions:
        return {}
    shape, on_sphere = (truth.shape[0], truth.shape[1]), projection == "sphere"
    areas = np.broadcast_to(row_areas(shape)[:, None] if on_sphere else 1.0, shape)
    known = {
        "truth": truth,
        "fixations": counts if counts.any() else None,
        "weights": areas if covered is None else areas * covered,
        "on_sphere": on_sphere,
    }
    density, scores = finished(prediction, shape, projection, covered), {}
    for name, function in functions.items():
        if (wanted := wanted_by(function, known)) is not None:
            with blamed_on(f"the metric {name}"):
                scores[name] = float(function(density, **wanted))
    return scores


class _Everyone:
    """All images' fixations, rescaled to any shape."""

    def __init__(self, examples: Sequence[Example], is_matlab: bool):
        self.examples, self.is_matlab = examples, is_matlab
        self._total = lru_cache(maxsize=4)(self._count)
        # The chance that a pixel which k other images fixated is in the union of ten at random.
        others = max(sum(bool(len(example.fixations)) for example in examples) - 1, 0)
        drawn = min(_UNITED, others)
        missed = [comb(others - k, drawn) / comb(others, drawn) for k in range(others + 1)]
        self._chances = 1 - np.array(missed, np.float64)

    def others(self, own: np.ndarray) -> np.ndarray:
        """The shuffled AUC's negatives, for the image with these counts."""
        if not self.is_matlab:
            return self._total(own.shape) - own
        return self._chances.take(self._total(own.shape) - (own > 0), mode="clip")

    def _count(self, shape: Shape) -> np.ndarray:
        """The fixations in each pixel or, for the MATLAB benchmark, the images that have any."""
        total = np.zeros(shape, np.int32)
        for start in range(0, len(self.examples), 256):
            points = [example.points(shape) for example in self.examples[start : start + 256]]
            points = [np.unique(np.floor(p), axis=0) for p in points] if self.is_matlab else points
            total += metrics.fixation_counts(np.concatenate(points), shape)
        return total
