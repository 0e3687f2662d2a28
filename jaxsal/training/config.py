"""From a config file and flags to a run's settings and folder. ConfigDicts stop here."""

import dataclasses
import re
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from jaxsal.checkpoints.loading import describe_saved
from jaxsal.checkpoints.store import saved_steps
from jaxsal.errors import InputError, first_line, require
from jaxsal.inference.functions import name_function
from jaxsal.settings import (
    DataSettings,
    ImageTrainSettings,
    MergeRun,
    ReadoutRun,
    Run,
    parse,
    parse_run,
)

_PACKAGE = Path(__file__).parents[1]

# The shipped models' data. SALICON is left out: it is mouse tracking.
EYE_TRACKING = DataSettings(
    sigmas={"mit1003": 15.0, "osie": 19.2, "eyecrowd": 16.25}, exclude=("salicon/*",)
)


def default_config(run: Run) -> ConfigDict:
    """A locked ConfigDict of `run`'s settings, for a config file to change."""
    return ConfigDict(dataclasses.asdict(run), type_safe=False).lock()


def eye_tracking_config() -> ConfigDict:
    """What the recipes of `lite` and `best` share."""
    train = ImageTrainSettings(
        batch_size=12, optimizer="adamw", weight_decay=0.1, schedule="cosine"
    )
    config = default_config(ReadoutRun(data=EYE_TRACKING, train=train))
    config.data.root = None
    return config


def read_config(source: str, overrides: Mapping[str, str]) -> tuple[Run, Path]:
    """The run that `FILE[:VARIANT]` and `--config.KEY=VALUE` describe, and its usual folder."""
    file, _, variant = (
        source.rpartition(":") if re.search(r"(\.py|^\w\w+):", source) else (source, "", "")
    )
    values = _evaluate(_find(Path(file)), variant)
    for key, value in overrides.items():
        *groups, last = key.split(".")
        group = values
        for name in groups:
            group = group.setdefault(name, {})
            require(isinstance(group, dict), f"no setting config.{key}")
        group[last] = value
    model = values.get("model")
    if isinstance(model, dict) and callable(model.get("base")):
        model["base"] = name_function(model["base"])
    run = parse_run(values)

    root = Path(run.data.root).expanduser().resolve() if run.data.root else None
    suffix = f"-{Path(variant).name}" if variant else f"-{root.name}" if root else ""
    run = dataclasses.replace(run, data=dataclasses.replace(run.data, root=str(root or "")))
    if isinstance(run, MergeRun):
        run = _after_stage1(run, Path(run.stage1 or f"runs/mds{suffix}"))
    return run, Path("runs") / (Path(file).stem + suffix)


def trained_on(checkpoint: Path) -> DataSettings:
    """The data settings of the run that wrote a checkpoint; none for a converted one."""
    return parse(DataSettings, describe_saved(checkpoint).get("config", {}).get("data", {}))


def _find(file: Path) -> Path:
    """The file, or else the config of that name that ships with the package."""
    shipped = [
        folder / "configs" / f"{file.name.removesuffix('.py')}.py"
        for folder in (_PACKAGE, _PACKAGE.parent)
    ]
    for path in [file, *shipped] if str(file.parent) in (".", "configs") else [file]:
        if path.is_file():
            return path
    raise InputError(f"no such config file: {file}")


def _evaluate(file: Path, variant: str) -> dict[str, Any]:
    try:
        get_config = runpy.run_path(str(file))["get_config"]
        return (get_config(variant) if variant else get_config()).to_dict()
    except Exception as error:  # A config is the user's own code.
        reason = first_line(error)
        raise InputError(f"{file}: {type(error).__name__}: {reason}") from None


def _after_stage1(run: MergeRun, stage1: Path) -> MergeRun:
    """Name the first stage in full, and take from it the data settings that are left empty."""
    require(
        saved_steps(stage1) or (stage1 / "about.json").exists() or stage1.is_file(),
        f"no first-stage run in {stage1}: train configs/mds.py first, "
        "or name a run with --config.stage1=DIR",
    )
    given = {key: value for key, value in dataclasses.asdict(run.data).items() if value}
    data = dataclasses.replace(trained_on(stage1), **given)
    return dataclasses.replace(run, stage1=str(stage1.resolve()), data=data)
