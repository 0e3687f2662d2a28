"""Filling a module from tensors under PyTorch's names and axis order."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from flax import nnx

from jaxsal.errors import require
from jaxsal.nn.weights import get_weights, set_weights

Renames = Sequence[tuple[str, str | Callable[[re.Match[str]], str]]]

_LEAVES: Renames = ((r"\.(kernel|scale)$", ".weight"), (r"\.(mean|var)$", r".running_\1"))
# Counters and index tables, which hold nothing learned.
_BUFFERS = ("num_batches_tracked", "relative_position_index", "attn_mask")


def rename(name: str, renames: Renames) -> str:
    for pattern, replacement in renames:
        name = re.sub(pattern, replacement, name)
    return name


def fill(
    module: nnx.Module, tensors: Mapping[str, np.ndarray], renames: Renames, source: object
) -> None:
    """Set every weight of `module` and use every tensor, or name the one at fault.

    `renames` take our names to theirs.
    """
    unused = {name for name in tensors if not name.endswith(_BUFFERS)}
    weights = {}
    for ours, wanted in get_weights(module).items():
        theirs = rename(ours, (*renames, *_LEAVES))
        require(theirs in tensors, f"{source} lacks the weight {theirs}")
        value = tensors[theirs]
        if ours.endswith(".kernel"):
            value = value.transpose(2, 3, 1, 0) if value.ndim == 4 else value.T
        # Their 1×1 convolutions and position tables have leading axes of length 1.
        require(
            value.shape == (1,) * (value.ndim - wanted.ndim) + wanted.shape,
            f"{source}: {theirs} has shape {list(tensors[theirs].shape)}, which does not fit",
        )
        require(np.isfinite(value).all(), f"{source}: {theirs} holds NaN or infinite values")
        weights[ours] = value.reshape(wanted.shape)
        unused.discard(theirs)
    require(not unused, f"{source} has weights with no place here: {', '.join(sorted(unused)[:5])}")
    set_weights(module, weights)
