"""From a config file and flags to a run's settings and folder. ConfigDicts stop here."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxsal.errors import InputError, require
from jaxsal.nn.family import FAMILIES
from jaxsal.settings import DataSettings, parse
from jaxsal.training.supervised import supervised_recipe
from jaxsal.training.task import Run
from jaxsal.usercode import blamed_on, name_function, run_file

if TYPE_CHECKING:
    from ml_collections import ConfigDict

_PACKAGE = Path(__file__).parents[1]

# The shipped models' data. SALICON is left out: it is mouse tracking.
EYE_TRACKING = DataSettings(
    sigmas={"mit1003": 15.0, "osie": 19.2, "eyecrowd": 16.25},
    exclude=("salicon/*",),
)


def default_config(task: str, **groups: Any) -> "ConfigDict":
    """A recipe's settings, for a config file to change.

    Args:
        task: the recipe: "readout", "fusion", "mds", "merge", "msi_net", "salgan", or the name
            under which you registered a model.
        groups: settings to start from in place of the defaults, such as `data=DataSettings(...)`.

    Returns:
        A locked `ml_collections.ConfigDict`, which refuses names that it does not have.
    """
    from ml_collections import ConfigDict

    return ConfigDict(dataclasses.asdict(_recipe(task)(**groups)), type_safe=False).lock()


def read_config(config: Any, overrides: Mapping[str, Any]) -> tuple[Run, Path]:
    """The run that a config and `--config.KEY=VALUE` describe, and its usual folder."""
    name, variant = "", ""
    if isinstance(config, str | Path):
        has_variant = re.search(r"(\.py|^\w\w+):", str(config))
        name, _, variant = str(config).rpartition(":") if has_variant else (str(config), "", "")
        module = run_file(file := _find(Path(name)))
        with blamed_on(file):
            config = module.get_config(variant) if variant else module.get_config()
    values = _plain(dataclasses.asdict(config) if isinstance(config, Run) else config)
    require(isinstance(values, dict), "a config is a file, a ConfigDict or a dictionary")
    for key, value in overrides.items():
        *groups, last = key.split(".")
        group = values
        for part in groups:
            group = group.setdefault(part, {})
            require(isinstance(group, dict), f"no setting config.{key}")
        group[last] = _plain(value)
    run = parse_run(values)

    root = Path(run.data.root).expanduser().resolve() if run.data.root else None
    suffix = f"-{Path(variant).name}" if variant else f"-{root.name}" if root else ""
    run = dataclasses.replace(run, data=dataclasses.replace(run.data, root=str(root or "")))
    return run.completed(suffix), Path("runs") / (Path(name or run.task).stem + suffix)


def parse_run(values: Mapping[str, Any]) -> Run:
    return parse(_recipe(values.get("task")), values)


def _recipe(task: Any) -> type[Run]:
    families = FAMILIES.whole().values()
    trainable = (
        f.recipes or [supervised_recipe(f.model)] for f in families if f.recipes or not f.named
    )
    recipes = {recipe.task: recipe for group in trainable for recipe in group}
    require(task in recipes, f"config.task must be one of {', '.join(recipes)}, not {task!r}")
    return recipes[task]


def _plain(value: Any) -> Any:
    """As dictionaries, with a name in place of each function."""
    if hasattr(value, "items"):
        return {key: _plain(item) for key, item in value.items()}
    return name_function(value) if callable(value) else value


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
