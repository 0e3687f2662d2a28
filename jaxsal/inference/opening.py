"""From whatever stands for a model to the model, ready to predict."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import jax
from flax import nnx
from jax.typing import DTypeLike

from jaxsal.checkpoints.loading import load_model, locate
from jaxsal.choices import MapValues
from jaxsal.inference.functions import FunctionModel
from jaxsal.inference.predictor import Predictor
from jaxsal.nn.family import named_models
from jaxsal.nn.model import Model
from jaxsal.usercode import Function, find_function, names_a_function

ModelSource = str | Path | Model | Function | Predictor

DEFAULT_MODEL = "lite"


def open_predictor(
    source: ModelSource,
    base: ModelSource | None = None,
    dtype: DTypeLike | None = None,
    map_values: MapValues = "auto",
) -> Predictor:
    """The last few that were named are kept, until their files change."""
    if isinstance(source, Predictor):
        return source
    if callable(source) or names_a_function(source) or isinstance(base, Model):
        return Predictor(open_model(source, base, dtype, map_values))
    source = locate(source).resolve() if is_checkpoint(source) else source
    version = source.stat().st_mtime_ns if isinstance(source, Path) and source.exists() else 0
    # A function is found first, so that an edited one is another key.
    key: Any = find_function(str(base)) if names_a_function(base) else base, dtype, map_values
    return _kept(source, version, *key)


def open_model(
    source: ModelSource,
    base: ModelSource | None = None,
    dtype: DTypeLike | None = None,
    map_values: MapValues = "auto",
) -> Model:
    if isinstance(source, Predictor):
        return source.model
    if isinstance(source, Model):  # A view, so that the caller's own may go on training.
        return nnx.view(
            source, deterministic=True, use_running_average=True, raise_if_not_found=False
        )
    if callable(source):
        return FunctionModel(source, map_values)
    if names_a_function(source):
        return FunctionModel(find_function(str(source)), map_values)
    under = None if base is None else open_model(base, None, dtype, map_values)
    return load_model(source, dtype=dtype, base=under)


def for_video(source: ModelSource) -> ModelSource:
    """The shipped model that follows motion over `source`, if there is one."""
    name = f"video-{source}" if isinstance(source, str) else None
    return name if name and name in named_models() else source


def is_checkpoint(source: object) -> bool:
    return isinstance(source, str | Path) and source not in named_models() and Path(source).exists()


@lru_cache(maxsize=4)
def _kept(source: str | Path, _version: int, *options: Any) -> Predictor:
    with jax.core.eval_context():  # It outlives any trace that first asks for it.
        return Predictor(open_model(source, *options))
