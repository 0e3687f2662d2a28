"""A model from a name or a path."""

from pathlib import Path
from typing import Any

from jax.typing import DTypeLike

from jaxsal.checkpoints.compact import read_compact, read_description
from jaxsal.checkpoints.store import find_step, read_about, read_arrays
from jaxsal.checkpoints.weights import build, set_weights
from jaxsal.hardware import compute_dtype
from jaxsal.models.assembled import Model

SHIPPED = {
    name: Path(__file__).parents[1] / "weights" / f"{name}.safetensors"
    for name in ("lite", "best", "fusion", "mds-small")
}


def load_model(source: str | Path, *, dtype: DTypeLike | None = None) -> Model:
    """The networks of a shipped model, an exported file, a run's best step, or one step.

    They are in evaluation mode, and compute in bfloat16 on a GPU unless `dtype` says otherwise.
    """
    path, dtype = locate(source), compute_dtype() if dtype is None else dtype
    if path.is_file():
        return read_compact(path, dtype)
    model = build(read_about(path), dtype)
    set_weights(model, read_arrays(path / "weights"))
    return model


def describe_saved(source: str | Path) -> dict[str, Any]:
    """What `load_model` would build, and for a run its config, without reading weights."""
    path = locate(source)
    return read_description(path) if path.is_file() else read_about(path)


def locate(source: str | Path) -> Path:
    """The file or step that a name or path stands for."""
    path = SHIPPED.get(source, Path(source)) if isinstance(source, str) else source
    return path if path.is_file() else find_step(path)
