"""A model as one small safetensors file: float16, and without a frozen ImageNet trunk."""

import json
from pathlib import Path

import numpy as np
from jax.typing import DTypeLike
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from jaxsal.checkpoints.swin import load_imagenet_trunk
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
from jaxsal.models.assembled import MDSModel, Model

_TRUNK = "network.trunk."


def write_compact(model: Model, path: Path) -> None:
    require(not path.exists(), f"{path} exists already")
    about, weights = describe(model), get_weights(model)
    if isinstance(model, MDSModel) and model.settings.has_imagenet_trunk:
        about["trunk_digest"] = weights_digest(model.network.trunk)
        weights = {name: w for name, w in weights.items() if not name.startswith(_TRUNK)}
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
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get("jaxsal", "")
            weights = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is not a jaxsal model: {first_line(error)}") from None
    require(text, f"{path} is not a jaxsal model")
    about = json.loads(text)
    check_format(about, path)
    model = build(about, dtype)
    if isinstance(model, MDSModel) and "trunk_digest" in about:
        trunk, source = model.network.trunk, model.settings.trunk
        load_imagenet_trunk(trunk, source)
        require(
            weights_digest(trunk) == about["trunk_digest"],
            f"{source} is not the trunk that {path.name} was trained on",
        )
        weights |= {_TRUNK + name: value for name, value in get_weights(trunk).items()}
    set_weights(model, weights)
    return model
