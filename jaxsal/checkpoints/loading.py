"""A model from a name or a path."""

import base64
import re
from pathlib import Path
from typing import Any

from jax.typing import DTypeLike

from jaxsal.checkpoints.compact import read_compact, read_description
from jaxsal.checkpoints.description import build
from jaxsal.checkpoints.store import find_step, read_about, read_arrays
from jaxsal.errors import InputError, require
from jaxsal.hardware import compute_dtype
from jaxsal.io.fingerprints import united
from jaxsal.nn.family import converters, named_models
from jaxsal.nn.model import Model
from jaxsal.nn.weights import set_weights
from jaxsal.settings import DataSettings, parse


def load_model(
    source: str | Path, *, dtype: DTypeLike | None = None, base: Model | None = None
) -> Model:
    """Open a model as a Flax module, in evaluation mode.

    Args:
        source: a model's name, an exported file, a run's folder for its best step, or one step.
        dtype: what its layers compute in; by default bfloat16 on a GPU from Ampere on, and
            otherwise float32. The weights are float32 regardless.
        base: the model that it runs over, if it was trained over one that it does not hold.

    Returns:
        The `jaxsal.Model`, which maps RGB [n, height, width, 3] to densities [n, height, width].
    """
    named = named_models().get(source) if isinstance(source, str) else None
    if callable(named):
        return named()
    path, dtype = locate(source), compute_dtype() if dtype is None else dtype
    if path.is_file():
        model = read_compact(path, dtype)
    else:
        model = build(read_about(path), dtype)
        set_weights(model, read_arrays(path / "weights"))
    if not model.training_images and "training_images" not in (about := describe_saved(path)):
        model.training_images = _inherited(about)
    model.label = str(source) if named else ""
    model.attach(base)
    return model


def describe_saved(source: str | Path) -> dict[str, Any]:
    """What `load_model` would build, and for a run its config, without reading weights."""
    path = locate(source)
    return read_description(path) if path.is_file() else read_about(path)


def trained_on(checkpoint: str | Path) -> DataSettings:
    """The data settings of the run that wrote a checkpoint; none for a converted one."""
    return parse(DataSettings, describe_saved(checkpoint).get("config", {}).get("data", {}))


def locate(source: str | Path) -> Path:
    """The file or step that a name or path stands for."""
    names = named_models()
    path = names.get(source, Path(source)) if isinstance(source, str) else Path(source)
    if callable(path):
        raise InputError(f"{source} has no weights")
    if not path.exists():
        for name, converter in converters().items():
            files = " ".join(converter.files)
            require(
                str(source).lower().replace("_", "-") not in (name, *converter.aliases),
                f"{name} ships without weights: get {files} through {converter.address} and run "
                f"`jaxsal convert {name} {files} --out DIR`, or train it; then name that folder",
            )
        usual = ", ".join(name for name in names if not re.search(r"-\d", name))  # No editions.
        raise InputError(f"{source} is neither a checkpoint nor one of {usual}")
    return path if path.is_file() else find_step(path)


def _inherited(about: dict[str, Any]) -> bytes:
    """0.2.0 recorded no training images, but those of the shipped models that it names count."""
    named = about.get("config", {}) | about["settings"]
    values = [value for key, value in named.items() if key != "task"]
    files = (m for name, m in named_models().items() if name in values and isinstance(m, Path))
    return united(*(base64.b64decode(read_description(f)["training_images"]) for f in files))
