"""A model from a name or a path."""

from pathlib import Path
from typing import Any

from jax.typing import DTypeLike

from jaxsal.checkpoints.compact import read_compact, read_description
from jaxsal.checkpoints.description import build
from jaxsal.checkpoints.store import find_step, read_about, read_arrays
from jaxsal.errors import InputError, require
from jaxsal.hardware import compute_dtype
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
        raise InputError(f"{source} is neither a checkpoint nor one of {', '.join(names)}")
    return path if path.is_file() else find_step(path)
