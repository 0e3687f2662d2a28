"""A model from a name or a path."""

from pathlib import Path

from jax.typing import DTypeLike

from jaxsal.checkpoints.compact import read_compact
from jaxsal.checkpoints.store import find_step, read_about, read_arrays
from jaxsal.checkpoints.weights import build, set_weights
from jaxsal.models.assembled import Model
from jaxsal.models.hardware import compute_dtype

SHIPPED = {"mds-small": Path(__file__).parents[1] / "weights" / "mds-small.safetensors"}


def load_model(source: str | Path, *, dtype: DTypeLike | None = None) -> Model:
    """The networks of a shipped model, an exported file, a run's best step, or one step.

    They are in evaluation mode, and compute in bfloat16 on a GPU unless `dtype` says otherwise.
    """
    path = SHIPPED.get(source, Path(source)) if isinstance(source, str) else source
    dtype = compute_dtype() if dtype is None else dtype
    if path.is_file():
        return read_compact(path, dtype)
    step = find_step(path)
    model = build(read_about(step), dtype)
    set_weights(model, read_arrays(step / "weights"))
    return model
