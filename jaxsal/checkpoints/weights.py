"""Models as a description in JSON and arrays by name, which outlive any library's own types."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from jaxsal.errors import require
from jaxsal.io.files import digest
from jaxsal.models.assembled import (
    FusionModel,
    MDSModel,
    Model,
    MSIModel,
    ReadoutModel,
    SalGANModel,
)
from jaxsal.settings import (
    FusionSettings,
    MDSSettings,
    MergeSettings,
    ReadoutSettings,
    VGGSettings,
    parse,
)

FORMAT = 1
Weights = dict[str, Any]

_KINDS: dict[str, tuple[Any, Any]] = {
    "fusion": (FusionModel, FusionSettings),
    "mds": (MDSModel, MDSSettings),
    "readout": (ReadoutModel, ReadoutSettings),
    "msi_net": (MSIModel, VGGSettings),
    "salgan": (SalGANModel, VGGSettings),
}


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
        # Converted on the host, where no shape costs a compile.
        variable.set_value(jax.device_put(value.astype(np.float32, copy=False)))


def weights_digest(module: nnx.Module) -> str:
    return digest(
        *(digest(np.asarray(w).tobytes()) for _, w in sorted(get_weights(module).items()))
    )


def describe(model: Model) -> dict[str, Any]:
    """All that `build` needs to make the model again."""
    merge = model.merge_settings if isinstance(model, MDSModel) else None
    base = model.base if isinstance(model, FusionModel) else None
    return {
        "format": FORMAT,
        "kind": next(kind for kind, (made, _) in _KINDS.items() if isinstance(model, made)),
        "settings": dataclasses.asdict(model.settings),
        "merge": merge and dataclasses.asdict(merge),
        "base": base and describe(base),
    }


def check_format(description: Mapping[str, Any], source: object) -> None:
    found = description.get("format")
    require(found == FORMAT, f"{source} has format {found}; this jaxsal reads format {FORMAT}")


def build(description: Mapping[str, Any], dtype: DTypeLike) -> Model:
    """The model in evaluation mode, with shapes in place of weights."""

    def make(about: Mapping[str, Any]) -> Model:
        require(about["kind"] in _KINDS, f"this jaxsal has no model of the kind {about['kind']}")
        made, kind = _KINDS[about["kind"]]
        parts: dict[str, Any] = (
            {"merge": parse(MergeSettings, about["merge"])} if about["merge"] else {}
        )
        parts |= {"base": make(about["base"])} if about.get("base") else {}
        return made(parse(kind, about["settings"]), **parts, dtype=dtype, rngs=nnx.Rngs(0))

    model = nnx.eval_shape(lambda: make(description))
    model.eval()
    return model
