"""A module's arrays by name, which outlive any library's own types."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import nnx

from jaxsal.errors import require
from jaxsal.io.files import digest
from jaxsal.nn.randomness import reseed

Weights = dict[str, Any]


def variables(module: nnx.Module) -> dict[str, nnx.Variable]:
    """All but its random streams, under names such as "cnn.head.conv.kernel"."""
    return {
        ".".join(map(str, path)): node
        for path, node in nnx.iter_graph(module)
        if isinstance(node, nnx.Variable) and not isinstance(node, nnx.RngState)
    }


def get_weights(module: nnx.Module) -> Weights:
    return {name: variable.get_value() for name, variable in variables(module).items()}


def set_weights(module: nnx.Module, weights: Mapping[str, Any]) -> None:
    """Replace every variable. Names and shapes must match exactly.

    Random streams start anew, since a module that was built from shapes has no keys.
    """
    targets = variables(module)
    odd = sorted(targets.keys() ^ weights.keys())
    require(not odd, f"the weights do not fit the model: {', '.join(odd[:3])}")
    for name, variable in targets.items():
        value, like = weights[name], variable.get_value()
        require(value.shape == like.shape, f"{name} has shape {value.shape}, not {like.shape}")
        # Converted on the host, where no shape costs a compile.
        variable.set_value(jax.device_put(value.astype(like.dtype, copy=False)))
    reseed(module)


def weights_digest(module: nnx.Module) -> str:
    return digest(
        *(digest(np.asarray(w).tobytes()) for _, w in sorted(get_weights(module).items()))
    )
