"""MobileNetV3-large (Howard et al. 2019), without its classifier."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.image import depthwise_conv, direct_conv
from jaxsal.nn.layers import Linear, imagenet_scaled, lecun_normal
from jaxsal.nn.weights import set_weights
from jaxsal.trunks.hub import MOBILENET, read_tensors
from jaxsal.trunks.trunk import Trunk, register_trunk

# Kernel, stride, hidden channels, output channels, channels of the gate.
_BLOCKS = (
    (3, 1, 16, 16, 0),
    (3, 2, 64, 24, 0),
    (3, 1, 72, 24, 0),
    (5, 2, 72, 40, 24),
    (5, 1, 120, 40, 32),
    (5, 1, 120, 40, 32),
    (3, 2, 240, 80, 0),
    (3, 1, 200, 80, 0),
    (3, 1, 184, 80, 0),
    (3, 1, 184, 80, 0),
    (3, 1, 480, 112, 120),
    (3, 1, 672, 112, 168),
    (5, 2, 672, 160, 168),
    (5, 1, 960, 160, 240),
    (5, 1, 960, 160, 240),
)
_BLOCKS_A_STAGE = (1, 2, 3, 4, 2, 3)
_FIRST_SWISH = 6
_FEATURES = (5, 9, 11, 14)


class _Filter(nnx.Module):
    """A kernel, and the scale and bias that a batch norm with fixed statistics comes to."""

    def __init__(self, *shape: int, rngs: nnx.Rngs):
        self.kernel = nnx.Param(lecun_normal(rngs.params(), shape))
        self.scale = nnx.Param(jnp.ones(shape[-1]))
        self.bias = nnx.Param(jnp.zeros(shape[-1]))

    def __call__(self, x: Array, stride: int = 1) -> Array:
        kernel = self.kernel[...].astype(x.dtype)
        if kernel.ndim == 2:
            x = x @ kernel
        elif kernel.ndim == 3:
            x = depthwise_conv(x, kernel, stride=stride)
        else:
            x = direct_conv(x, kernel, padding=[(1, 1)] * 2, stride=stride)
        return (x * self.scale[...] + self.bias[...]).astype(x.dtype)


class _Block(nnx.Module):
    """An inverted residual block, with squeeze and excitation if it has a gate."""

    def __init__(self, index: int, dtype: DTypeLike, rngs: nnx.Rngs):
        size, self.stride, hidden, features, gate = _BLOCKS[index]
        self.expand = _Filter(_BLOCKS[index - 1][3], hidden, rngs=rngs) if index else None
        self.depthwise = _Filter(size, size, hidden, rngs=rngs)
        self.squeeze = Linear(hidden, gate, dtype=dtype, rngs=rngs) if gate else None
        self.excite = Linear(gate, hidden, dtype=dtype, rngs=rngs) if gate else None
        self.project = _Filter(hidden, features, rngs=rngs)
        self.swish = index >= _FIRST_SWISH

    def __call__(self, x: Array) -> Array:
        activate = jax.nn.hard_swish if self.swish else jax.nn.relu
        y = activate(self.expand(x)) if self.expand else x
        y = activate(self.depthwise(y, self.stride))
        if self.squeeze and self.excite:
            pooled = y.mean((1, 2), keepdims=True)
            y *= jax.nn.hard_sigmoid(self.excite(jax.nn.relu(self.squeeze(pooled))))
        y = self.project(y)
        return x + y if x.shape == y.shape else y


class MobileNetV3(Trunk):
    """RGB in [0, 1] to feature maps of `channels`, at strides 8, 16, 16, 32 and 32.

    Args:
        dtype: what the layers compute in.
        rngs: for the initial weights, which `load_pretrained()` replaces.
    """

    channels = (40, 80, 112, 160, 960)

    def __init__(self, *, dtype: DTypeLike = jnp.float32, rngs: nnx.Rngs):
        self.stem = _Filter(3, 3, 3, 16, rngs=rngs)
        self.blocks = nnx.List([_Block(index, dtype, rngs) for index in range(len(_BLOCKS))])
        self.top = _Filter(160, 960, rngs=rngs)
        self.dtype = dtype

    def __call__(self, images: Float[Array, "n h w 3"]) -> list[Array]:
        x = jax.nn.hard_swish(self.stem(imagenet_scaled(images).astype(self.dtype), 2))
        features = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            features += [x] if index in _FEATURES else []
        return [*features, jax.nn.hard_swish(self.top(x))]

    def load_pretrained(self) -> None:
        tensors, weights = read_tensors(MOBILENET), {}

        def take(ours: str, conv: str, norm: str | None = None) -> None:
            weights[f"{ours}.kernel"] = tensors[f"{conv}.weight"].transpose(2, 3, 1, 0).squeeze()
            if norm is None:
                weights[f"{ours}.bias"] = tensors[f"{conv}.bias"]
                return
            scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
            weights[f"{ours}.scale"] = scale
            weights[f"{ours}.bias"] = (
                tensors[f"{norm}.bias"] - scale * tensors[f"{norm}.running_mean"]
            )

        take("stem", "conv_stem", "bn1")
        take("top", "blocks.6.0.conv", "blocks.6.0.bn1")
        names = [f"blocks.{s}.{i}" for s, count in enumerate(_BLOCKS_A_STAGE) for i in range(count)]
        for index, (theirs, block) in enumerate(zip(names, self.blocks, strict=True)):
            layers = {"expand": "conv_pw", "depthwise": "conv_dw", "project": "conv_pwl"}
            if not block.expand:
                layers = {"depthwise": "conv_dw", "project": "conv_pw"}
            for number, (ours, conv) in enumerate(layers.items(), start=1):
                take(f"blocks.{index}.{ours}", f"{theirs}.{conv}", f"{theirs}.bn{number}")
            if block.squeeze:
                take(f"blocks.{index}.squeeze", f"{theirs}.se.conv_reduce")
                take(f"blocks.{index}.excite", f"{theirs}.se.conv_expand")
        set_weights(self, weights)


register_trunk("mobilenet", MobileNetV3)
