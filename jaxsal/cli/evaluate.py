"""`jaxsal eval`."""

import dataclasses
from argparse import Namespace
from pathlib import Path

from jaxsal.data.composed import composed_spheres
from jaxsal.data.example import Split
from jaxsal.data.splits import has_splits, read_split
from jaxsal.errors import require
from jaxsal.evaluation.report import RESERVED, write_report
from jaxsal.evaluation.scoring import Scores, score
from jaxsal.evaluation.sources import MapSource, predicted_maps, saved_maps
from jaxsal.inference.named import get_predictor, is_checkpoint
from jaxsal.settings import DataSettings
from jaxsal.training.config import trained_on


def run(arguments: Namespace) -> None:
    given = arguments.sources
    require(given, "name what to score, with --ckpt, --model or --predictions")
    models = [source for flag, source in given if flag != "predictions"]
    require(arguments.data or models, "--predictions needs --data")
    projection = None if arguments.projection == "auto" else arguments.projection
    options = {"baselines": len(given) == 1, "base": arguments.base}
    if any(get_predictor(model, projection, **options).projection == "sphere" for model in models):
        projection = "sphere"
    data, is_own = _data(arguments, next(filter(is_checkpoint, models), None))
    # Only a run's own data has been split by name; other data without split folders is all unseen.
    split_name = arguments.split or ("val" if is_own or has_splits(Path(data.root)) else "all")
    split = read_split(data, split_name, "flat" if data.compose else projection)
    if data.compose:
        split = Split(composed_spheres(split.examples, data.compose, split_name), [])
    projection = split.examples[0].projection

    sources: dict[str, MapSource] = {}
    is_mds = arguments.protocol == "mds"
    for label, (flag, source) in zip(_labels([s for _, s in given]), given, strict=True):
        if flag == "predictions":
            sources[label] = saved_maps(source)
            continue
        is_aimed = not get_predictor(source, **options).has_own_prior
        target = (arguments.target or split.target) if is_aimed else None
        predictor = get_predictor(source, projection, target=target, **options)
        sources[label] = predicted_maps(predictor)
        is_mds = is_mds or "decoder_1" in predictor.outputs
    scores = score(
        split, sources, protocol=arguments.protocol, threshold_auc=is_mds, emd=arguments.emd
    )

    about = {
        "model": ", ".join(str(source) for _, source in given),
        "data": data.root or "the built-in synthetic sample",
        "split": split_name,
        "projection": projection,
        "composed": bool(data.compose),
        "target": arguments.target or split.target,
        "sigma": sorted({example.sigma for example in split.examples if not example.map}),
        "protocol": arguments.protocol,
        "dropped_points": sum(example.dropped for example in split.examples),
    }
    names = *(Path(label).name for label in sources), Path(data.root).name or "sample", split_name
    out = arguments.out or Path("out") / "-".join(names)
    notes = _notes(about, scores, split)
    print(f"{'; '.join(notes)}.\n\n{write_report(scores, about, notes, out)}\n")
    print(f"Wrote summary.json, scores.csv and report.html in {out}")


def _labels(sources: list[object]) -> list[str]:
    """Each source's last name where those differ, and otherwise its whole path."""
    labels = [Path(str(source)).name for source in sources]
    labels = labels if len(set(labels)) == len(labels) else list(map(str, sources))
    require(len(set(labels)) == len(labels), "the same model is named twice")
    return [f"./{label}" if label in RESERVED else label for label in labels]


def _notes(about: dict, scores: Scores, split: Split) -> list[str]:
    sigmas, on_sphere = about["sigma"], about["projection"] == "sphere"
    shown = (
        ", ".join(f"{sigma:.3g}" for sigma in sigmas)
        if len(sigmas) < 5
        else f"{sigmas[0]:.3g} to {sigmas[-1]:.3g}"
    )
    notes = {
        f"{len(scores.images)} images of {about['data']} ({about['split']})": True,
        "composed spheres": about["composed"],
        f"{split.target} maps": split.target,
        f"{about['protocol']} protocol": True,
        "weighted by area": on_sphere and about["protocol"] == "default",
        f"fixations blurred by {shown}{'°' if on_sphere else ' px'}": sigmas,
        f"{len(scores.skipped)} without truth skipped": scores.skipped,
        f"{scores.without_fixations} without fixations": scores.without_fixations,
        f"{about['dropped_points']} points outside their images dropped": about["dropped_points"],
    }
    return [note for note, holds in notes.items() if holds]


def _data(arguments: Namespace, checkpoint: str | Path | None) -> tuple[DataSettings, bool]:
    """The data to score on, and whether the checkpoint was trained on it."""
    own = trained_on(Path(checkpoint)) if checkpoint else DataSettings()
    root = str(arguments.data.resolve()) if arguments.data else own.root
    # A blur suits only the data it was chosen for: the run's own, or one of its sets.
    is_own = root == own.root or bool(own.root and Path(root).is_relative_to(own.root))
    data = dataclasses.replace(own, root=root) if is_own else DataSettings(root)
    if arguments.sigma:
        data = dataclasses.replace(data, sigma=arguments.sigma, sigmas={})
    return dataclasses.replace(data, target=arguments.target or data.target), root == own.root
