"""Cross-validation over images, for data sets too small to spare a test split."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mode
from typing import Any

from jaxsal.data.splits import read_split
from jaxsal.errors import require
from jaxsal.evaluation import Evaluation, evaluate
from jaxsal.evaluation.sources import HeldOut
from jaxsal.training.config import read_config
from jaxsal.training.loop import train
from jaxsal.usercode import Function


def cross_validate(
    config: Any,
    folds: int,
    *,
    workdir: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    protocol: str = "default",
    metrics: Sequence[str | Function] = (),
) -> Evaluation:
    """Score a recipe on every image, each by a run that it neither trained nor chose the epoch of.

    Args:
        config, overrides: as for `train`.
        folds: how many parts the train and val images are divided into. Each part gets a run.
        workdir: the runs lie in its subfolder `<folds>-folds`, and resume there.
        protocol, metrics: as for `evaluate`.

    Returns:
        The `Evaluation` of "trained", beside the model that the recipe starts from, if it has one.
    """
    run, usual = read_config(config, overrides or {})
    require(folds >= 2, "cross-validation needs at least 2 folds")
    require(not run.data.compose, "composed spheres cannot be cross-validated")
    folder, runs = Path(workdir or usual) / f"{folds}-folds", dict[str, Path]()
    parts = [replace(run.data, fold=(number + 1, folds)) for number in range(folds)]
    tests = [read_split(data, "test").examples for data in parts]
    targets = []
    for number, (data, test) in enumerate(zip(parts, tests, strict=True), 1):
        print(f"Fold {number} of {folds}:", flush=True)
        model = train(replace(run, data=data), workdir=folder / str(number))
        runs |= dict.fromkeys((example.checksum for example in test), folder / str(number))
        targets.append(getattr(model.settings, "target", None))
    start = getattr(run, "start", "")
    models = {"trained": HeldOut(runs)} | ({Path(start).name: start} if start else {})
    base = getattr(run.model, "base", None)
    # Against its start under another target, a run would be credited with that difference.
    target: Any = "head" if mode(targets) == "head" else None
    evaluation = evaluate(
        models, run.data, split="all", protocol=protocol, metrics=metrics, base=base, target=target
    )
    return evaluation.kept_in(folder, f"{folds}-fold cross-validation")
