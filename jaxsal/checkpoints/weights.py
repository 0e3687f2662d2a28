"""Models as a description in JSON and arrays by name, which outlive any library's own types."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from jaxsal.errors import require
from jaxsal.io.files import digest
from jaxsal.models.assembled import FusionModel, MDSModel, Model
from jaxsal.settings import FusionSettings, MDSSettings, MergeSettings, parse

FORMAT = 1
Weights = dict[str, Any]


def variables(module: nnx.Module) -> dict[str, nnx.Variable]:
    """A module's own variables, under names such as "cnn.head.conv.kernel"."""
    nodes = nnx.iter_graph(module)
    return {".".join(map(str, path)): v for path, v in nodes if isinstance(v, nnx.Variable)}


def get_weights(module: nnx.Module) -> Weights:
    return {name: variable.get_value() for name, variable in variables(module).items()}


def set_weights(module: nnx.Module, weights: Mapping[str, Any]) -> None:
    """Replace every variable. Names and shapes must match exactly."""
    targets = variables(module)
    odd = sorted(targets.keys() ^ weights.keys())
    require(not odd, f"the weights do not fit the model: {', '.join(odd[:3])}")
    for name, variable in targets.items():
        value, shape = weights[name], variable.get_value().shape
        require(value.shape == shape, f"{name} has shape {value.shape}, not {shape}")
        variable.set_value(jnp.asarray(value, jnp.float32))


def weights_digest(module: nnx.Module) -> str:
    return digest(
        *(digest(np.asarray(w).tobytes()) for _, w in sorted(get_weights(module).items()))
    )


def describe(model: Model) -> dict[str, Any]:
    """All that `build` needs to make the model again."""
    merge = model.merge_settings if isinstance(model, MDSModel) else None
    return {
        "format": FORMAT,
        "kind": "mds" if isinstance(model, MDSModel) else "fusion",
        "settings": dataclasses.asdict(model.settings),
        "merge": merge and dataclasses.asdict(merge),
    }


def check_format(description: Mapping[str, Any], source: object) -> None:
    found = description.get("format")
    require(found == FORMAT, f"{source} has format {found}; this jaxsal reads format {FORMAT}")


def build(description: Mapping[str, Any], dtype: DTypeLike) -> Model:
    """The model in evaluation mode, with shapes in place of weights."""

    def make() -> Model:
        rngs, settings, merge = nnx.Rngs(0), description["settings"], description["merge"]
        if description["kind"] == "fusion":
            return FusionModel(parse(FusionSettings, settings), dtype=dtype, rngs=rngs)
        merge = merge and parse(MergeSettings, merge)
        return MDSModel(parse(MDSSettings, settings), merge, dtype=dtype, rngs=rngs)

    model = nnx.eval_shape(make)
    model.eval()
    return model
