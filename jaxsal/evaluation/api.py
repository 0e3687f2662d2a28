"""`jaxsal.evaluate`."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jax.typing import DTypeLike

from jaxsal.checkpoints.loading import trained_on
from jaxsal.choices import MapValues, NamedProjection, NamedStereo, Target
from jaxsal.data.clips import Clip
from jaxsal.data.composed import composed_spheres
from jaxsal.data.example import Split
from jaxsal.data.leaks import unknown_to
from jaxsal.data.splits import has_splits, read_split
from jaxsal.errors import require
from jaxsal.evaluation.alignment import require_aligned
from jaxsal.evaluation.clips import by_clip, held_maps, moments_of, saved_samples
from jaxsal.evaluation.report import RESERVED, Evaluation
from jaxsal.evaluation.scoring import score
from jaxsal.evaluation.sources import (
    HeldOut,
    MapSource,
    Predictions,
    chosen_maps,
    predicted_maps,
    saved_maps,
)
from jaxsal.evaluation.table import METRICS, Metric
from jaxsal.inference.opening import ModelSource, for_video, is_checkpoint, open_predictor
from jaxsal.inference.predictor import Predictor
from jaxsal.inference.video import moments
from jaxsal.io.fingerprints import united
from jaxsal.settings import DataSettings
from jaxsal.usercode import Function, find_function, names_a_function

Scored = ModelSource | Predictions | HeldOut


def evaluate(
    models: Scored | Sequence[Scored] | Mapping[str, Scored],
    data: str | Path | DataSettings | None = None,
    *,
    split: str | None = None,
    sigma: float | None = None,
    protocol: str = "default",
    metrics: Sequence[str | Function] = (),
    projection: NamedProjection = "auto",
    stereo: NamedStereo = "auto",
    target: Target | None = None,
    include_training: bool = False,
    check_alignment: bool = True,
    base: ModelSource | None = None,
    dtype: DTypeLike | None = None,
    map_values: MapValues = "auto",
) -> Evaluation:
    """Score models on a data set, beside a prior and the observers themselves.

    Args:
        models: anything that `predict` takes, or `evaluation.Predictions`; or a list of them, or a
            dictionary by the names to report. Several are also compared image by image.
        data: a data set's folder. By default the first run's own, or else the synthetic sample.
        split: "train", "val", "test" or "all". By default "val", or all of a folder without splits.
        sigma: the blur of fixations that have no map, in pixels, or in degrees on the sphere.
        protocol: "default", "mit", "mds", "salient360-2017" or "salient360-2018".
        metrics: more of them: "emd", "threshold_auc", or functions as `register_metric` takes.
        projection, stereo, target, base, dtype: as for `predict`.
        include_training: score also the images that any of the models learned from.
        check_alignment: refuse fixations that fit their images clearly better flipped.
        map_values: as for `predict`, and for saved maps too.

    Returns:
        The `Evaluation`, whose `summary` is what summary.json holds.
    """
    given = _labelled(models)
    predictors = {
        label: open_predictor(source, base, dtype, map_values)
        for label, source in given.items()
        if not isinstance(source, Predictions | HeldOut)
    }
    require(data or predictors, "saved predictions need a data set: name it with --data")
    checkpoint: Any = next(filter(is_checkpoint, given.values()), None)
    settings, is_own = _settings(data, checkpoint, sigma, projection, stereo, target)
    # Only a run's own data has been split by name; other data without split folders is all unseen.
    split = split or ("val" if is_own or has_splits(Path(settings.root).expanduser()) else "all")
    expects = next(filter(None, (p.expects for p in predictors.values())), None)
    found = read_split(settings, split, "flat" if settings.compose else expects)
    if is_video := isinstance(found.examples[0], Clip):
        named = ((label, name) for label, name in given.items() if isinstance(name, str))
        predictors |= {
            label: open_predictor(for_video(name), base, dtype, map_values) for label, name in named
        }
    if check_alignment:
        require_aligned(found.examples, settings, "--no-alignment-check")
    for runs in (source.runs for source in given.values() if isinstance(source, HeldOut)):
        found = found._replace(examples=[e for e in found.examples if e.checksum in runs])

    learned = united(*(predictor.model.training_images for predictor in predictors.values()))
    unseen = unknown_to(found.examples, learned)
    is_asked = include_training or (is_own and split == "train")
    examples = found.examples if is_asked else unseen
    require(
        examples,
        f"all {len(found.examples)} images are ones that a model was trained on; "
        "to score them even so, use --include-training",
    )
    choosing = united(*(predictor.model.validation_images for predictor in predictors.values()))
    # 0.2.0 kept no fingerprints, but its own validation split chose the epoch all the same.
    is_own_val = checkpoint and is_own and split == "val"
    chose = len(examples) - (0 if is_own_val else len(unknown_to(examples, choosing)))
    if settings.compose:
        examples = composed_spheres(examples, settings.compose, split)

    def maps_of(predictor: Predictor, name: str = "") -> MapSource:
        aim = (target or found.target) if predictor.model.takes_target else None
        if is_video:
            stream = partial(moments, predictor=predictor, target=aim)
            return held_maps(name or predictor.model.name, stream)
        return predicted_maps(predictor, aim, len(given) == 1)

    sources: dict[str, MapSource] = {}
    for label, source in given.items():
        if isinstance(source, Predictions):
            sources[label] = (saved_samples if is_video else saved_maps)(
                Path(source.folder), map_values
            )
        elif isinstance(source, HeldOut):
            each = {
                run: maps_of(open_predictor(run, base, dtype)) for run in {*source.runs.values()}
            }
            sources[label] = chosen_maps({key: each[run] for key, run in source.runs.items()})
        else:
            sources[label] = maps_of(predictors[label], label if isinstance(source, str) else "")
    extra = [*metrics, *(name for p in predictors.values() for name in p.model.extra_metrics)]
    table = _metrics(extra + ["threshold_auc"] * (protocol == "mds"))
    scored: Any = moments_of(examples) if is_video else examples
    scores = score(Split(scored, found.skipped), sources, protocol, table)
    scores = by_clip(scores, examples) if is_video else scores
    if isinstance(models, Mapping):
        scores.rename_first(next(iter(given)))
    seen = len(found.examples) - len(unseen)
    about = {
        "model": ", ".join(
            label if callable(source) else str(source) for label, source in given.items()
        ),
        "data": settings.root or "the built-in synthetic sample",
        "split": split,
        "projection": examples[0].projection,
        "clips": is_video,
        "composed": bool(settings.compose),
        "target": target or found.target,
        "sigma": sorted({example.sigma for example in examples if not example.map}),
        "protocol": protocol,
        "dropped_points": sum(example.dropped for example in examples),
        "lost_samples": sum(example.lost for example in examples),
        "training_images_left_out": 0 if is_asked else seen,
        "training_images_scored": seen if is_asked else 0,
        "validation_images_scored": chose,
    }
    names = *(Path(label).name for label in given), Path(settings.root).name or "sample", split
    return Evaluation(scores, about, Path("out") / "-".join(names))


def _labelled(models: Any) -> dict[str, Scored]:
    """Under each one's last name where those differ, and otherwise under its whole path."""
    if isinstance(models, Mapping):
        labels, sources = list(models), list(models.values())
    else:
        sources = list(models) if isinstance(models, list | tuple) else [models]
        names = [
            getattr(s, "__name__", None) or getattr(s, "name", "function")
            if callable(s)
            else str(s)
            for s in sources
        ]
        labels = [Path(name).name for name in names]
        labels = labels if len(set(labels)) == len(labels) else names
    require(sources, "name what to score, with --ckpt, --model or --predictions")
    require(len(set(labels)) == len(labels), "two models have the same name")
    labels = [f"./{label}" if label in RESERVED else label for label in labels]
    return dict(zip(labels, sources, strict=True))


def _settings(
    data: Any, checkpoint: Any, sigma: float | None, projection: str, stereo: str, target: Any
) -> tuple[DataSettings, bool]:
    """The data to score on, and whether the checkpoint was trained on it."""
    own = trained_on(checkpoint) if checkpoint else DataSettings()
    if not isinstance(data, DataSettings):
        root = str(Path(data).expanduser().resolve()) if data else own.root
        # A blur suits only the data it was chosen for: the run's own, or one of its sets.
        is_part = root == own.root or bool(own.root and Path(root).is_relative_to(own.root))
        data = (
            dataclasses.replace(own, root=root, fold=own.fold if root == own.root else (0, 0))
            if is_part
            else DataSettings(root)
        )
    require(
        sigma is None or 0.01 <= sigma <= 1e4, f"sigma must be from 0.01 to 10,000, not {sigma}"
    )
    named: dict[str, Any] = {"projection": projection, "stereo": stereo, "target": target or "auto"}
    changes = {key: value for key, value in named.items() if value != "auto"}
    changes |= {"sigma": sigma, "sigmas": {}} if sigma else {}
    return dataclasses.replace(data, **changes), data.root == own.root


def _metrics(extra: Sequence[Any]) -> dict[str, Metric]:
    table = {name: m for name, m in METRICS.items() if m.by_default or name in extra}
    for item in (item for item in extra if item not in METRICS):
        known = f"there are {', '.join(METRICS)}, or write FILE.py:NAME"
        require(callable(item) or names_a_function(item), f"no metric {item}; {known}")
        function = item if callable(item) else find_function(item)
        name = getattr(function, "__name__", "metric")
        require(name not in table, f"two metrics are called {name}")
        table[name] = Metric(name, (function.__doc__ or "").strip().split("\n")[0], None, function)
    return table
