"""A model as one small safetensors file: float16, and without a trunk that can be downloaded."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from jaxsal.checkpoints.swin import load_imagenet_trunk
from jaxsal.checkpoints.trunks import load_trunk
from jaxsal.checkpoints.weights import (
    build,
    check_format,
    describe,
    get_weights,
    set_weights,
    weights_digest,
)
from jaxsal.errors import InputError, first_line, require
from jaxsal.io.files import atomic
from jaxsal.models import DINOv2
from jaxsal.models.assembled import MDSModel, Model, ReadoutModel


def write_compact(model: Model, path: Path) -> None:
    require(not path.exists(), f"{path} exists already")
    about, weights = describe(model), get_weights(model)
    if published := _published_trunk(model):
        prefix, trunk = published
        if weights_digest(trunk) == weights_digest(_download(nnx.clone(trunk))):
            about["trunk_digest"] = weights_digest(trunk)
            weights = {name: w for name, w in weights.items() if not name.startswith(prefix)}
    # Variances and the equator bias are small in bytes, and can pass float16's range.
    stored = {
        name: np.ascontiguousarray(
            w, np.float32 if name.endswith((".var", "equator_bias")) else np.float16
        )
        for name, w in weights.items()
    }
    require(all(np.isfinite(w).all() for w in stored.values()), "the weights overflow float16")
    with atomic(path) as scratch:
        scratch.write_bytes(save(stored, {"jaxsal": json.dumps(about)}))


def read_compact(path: Path, dtype: DTypeLike) -> Model:
    about = read_description(path)
    with _opened(path) as file:
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    model = build(about, dtype)
    if "trunk_digest" in about and (published := _published_trunk(model)):
        prefix, trunk = published
        require(
            weights_digest(_download(trunk)) == about["trunk_digest"],
            f"the trunk at hand is not the trunk that {path.name} was trained on",
        )
        weights |= {prefix + name: value for name, value in get_weights(trunk).items()}
    set_weights(model, weights)
    return model


def read_description(path: Path) -> dict[str, Any]:
    with _opened(path) as file:
        text = (file.metadata() or {}).get("jaxsal", "")
    require(text, f"{path} is not a jaxsal model")
    about = json.loads(text)
    check_format(about, path)
    return about


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise InputError(f"{path} is not a jaxsal model: {first_line(error)}") from None


def _published_trunk(model: Model) -> tuple[str, nnx.Module] | None:
    """A large trunk that may be as its makers published it, and the prefix of its weights."""
    if isinstance(model, MDSModel) and model.settings.has_imagenet_trunk:
        return "network.trunk.", model.network.trunk
    if isinstance(model, ReadoutModel) and isinstance(model.trunk, DINOv2):
        return "trunk.", model.trunk
    return None


def _download(trunk: Any) -> nnx.Module:
    (load_trunk if isinstance(trunk, DINOv2) else load_imagenet_trunk)(trunk)
    return trunk
