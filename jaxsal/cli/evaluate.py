"""`jaxsal eval`."""

import dataclasses
from argparse import Namespace
from pathlib import Path

import numpy as np

from jaxsal.data.example import Example
from jaxsal.data.folder import has_splits, read_split
from jaxsal.errors import require
from jaxsal.evaluation.report import table, write_report
from jaxsal.evaluation.scoring import MapSource, saved_maps, score
from jaxsal.inference.api import NAMES, get_predictor
from jaxsal.settings import DataSettings
from jaxsal.training.config import trained_on


def run(arguments: Namespace) -> None:
    model = arguments.ckpt or arguments.model
    require(arguments.data or model, "--predictions needs --data")
    projection = None if arguments.projection == "auto" else arguments.projection
    if model and get_predictor(model, projection, baselines=True).projection == "sphere":
        projection = "sphere"
    data, is_own = _data(arguments, model)
    # Only a run's own data has been split by name; other data without split folders is all unseen.
    split_name = arguments.split or ("val" if is_own or has_splits(Path(data.root)) else "all")
    split = read_split(data, split_name, projection)
    projection = split.examples[0].projection

    if model:
        predictor = get_predictor(model, projection, baselines=True)

        def predicted(example: Example) -> dict[str, np.ndarray]:
            return predictor.maps(example.image)

        source: MapSource = predicted
    else:
        source = saved_maps(arguments.predictions)
    scores = score(split, source, threshold_auc=bool(model) and "decoder_1" in predictor.outputs)

    sigmas = sorted({example.sigma for example in split.examples if not example.map})
    about = {
        "model": str(model or arguments.predictions),
        "data": data.root or "the built-in synthetic sample",
        "split": split_name,
        "projection": projection,
        "sigma": sigmas,
        "protocol": "default",
    }
    notes = [f"{len(scores.images)} images of {about['data']} ({split_name})", "default protocol"]
    if projection == "sphere":
        notes.append("weighted by area")
    if sigmas:
        unit = "°" if projection == "sphere" else " px"
        notes.append("fixations blurred by " + ", ".join(f"{s:g}{unit}" for s in sigmas))
    if scores.skipped:
        notes.append(f"{len(scores.skipped)} without truth skipped")
    print(f"{'; '.join(notes)}.\n\n{table(scores)}\n")
    names = Path(str(about["model"])).name, Path(data.root).name or "sample", split_name
    out = arguments.out or Path("out") / "-".join(names)
    write_report(scores, about, out)
    print(f"Wrote summary.json and scores.csv in {out}")


def _data(arguments: Namespace, model: str | Path | None) -> tuple[DataSettings, bool]:
    """The data to score on, and whether the model was trained on it."""
    own = trained_on(Path(model)) if model and model not in NAMES else DataSettings()
    root = str(arguments.data.resolve()) if arguments.data else own.root
    # A blur suits only the data it was chosen for: the run's own, or one of its sets.
    is_own = root == own.root or bool(own.root and Path(root).is_relative_to(own.root))
    data = dataclasses.replace(own, root=root) if is_own else DataSettings(root)
    if arguments.sigma:
        data = dataclasses.replace(data, sigma=arguments.sigma, sigmas={})
    return data, root == own.root
