"""A model as one small safetensors file: float16, and without a trunk that can be downloaded."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from jaxsal.checkpoints.description import build, describe, upgraded
from jaxsal.errors import InputError, first_line, require
from jaxsal.io.outputs import atomic, sweep
from jaxsal.nn.model import Model
from jaxsal.nn.weights import get_weights, set_weights, variables, weights_digest


def write_compact(model: Model, path: Path) -> None:
    about, found = describe(model), variables(model)
    if place := model.published_trunk():
        trunk = attrgetter(place)(model)
        (published := nnx.clone(trunk)).load_pretrained()
        if weights_digest(trunk) == weights_digest(published):
            about["trunk_digest"] = weights_digest(trunk)
            found = {name: v for name, v in found.items() if not name.startswith(f"{place}.")}
    # Statistics and priors are small in bytes, and can pass float16's range.
    stored = {
        name: np.array(v[...], np.float16 if isinstance(v, nnx.Param) else None, order="C")
        for name, v in found.items()
    }
    require(all(np.isfinite(w).all() for w in stored.values()), "the weights overflow float16")
    sweep(path.parent)
    with atomic(path) as scratch:
        scratch.write_bytes(save(stored, {"jaxsal": json.dumps(about)}))


def read_compact(path: Path, dtype: DTypeLike) -> Model:
    about = read_description(path)
    with _opened(path) as file:
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    model = build(about, dtype)
    if "trunk_digest" in about and (place := model.published_trunk()):
        (trunk := attrgetter(place)(model)).load_pretrained()
        require(
            weights_digest(trunk) == about["trunk_digest"],
            f"the trunk at hand is not the trunk that {path.name} was trained on",
        )
        weights |= {f"{place}.{name}": value for name, value in get_weights(trunk).items()}
    set_weights(model, weights)
    return model


def read_description(path: Path) -> dict[str, Any]:
    with _opened(path) as file:
        text = (file.metadata() or {}).get("jaxsal", "")
    require(text, f"{path} is not a jaxsal model")
    return upgraded(json.loads(text), path)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise InputError(f"{path} is not a jaxsal model: {first_line(error)}") from None
