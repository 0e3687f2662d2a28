"""The fusion CNN of Djemai et al. (2020)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import jax
import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.hardware import on_cpu
from jaxsal.image import direct_conv, tiled_conv
from jaxsal.image.convolution import Padding
from jaxsal.nn.layers import ConvNorm
from jaxsal.sphere import TURNS, pad_cube

_KERNEL = 7


class FusionCNN(nnx.Module):
    """Six 7×7 convolutions that fuse five cubes' maps: [n, size, size, 5] to [n, size, size].

    Args:
        widths: channels of the hidden layers.
        padding: "zeros", as published, or "cube", from the neighbouring faces. With "cube", every
            six examples are the faces F R B L U D of one cube.
        method: "tiled" convolves in the Fourier domain and "direct" through XLA, with the same
            result; "auto" is tiled on a CPU.
        dtype: what the layers compute in.
        rngs: for the initial weights.
    """

    def __init__(
        self,
        *,
        widths: Sequence[int] = (32, 64, 128, 64, 32),
        padding: Literal["zeros", "cube"] = "zeros",
        method: Literal["auto", "tiled", "direct"] = "auto",
        dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
    ):
        require(padding in ("zeros", "cube"), f"padding is zeros or cube, not {padding!r}")
        require(method in ("auto", "tiled", "direct"), f"no such convolution method: {method!r}")
        hidden = pairwise((len(TURNS), *widths))
        self.hidden = nnx.List([ConvNorm(a, b, _KERNEL, dtype, rngs) for a, b in hidden])
        self.head = ConvNorm(widths[-1], 1, _KERNEL, jnp.float32, rngs)
        # Start as dark as a saliency map. From the usual 0 and 1, this norm would take thousands
        # of steps to let an empty face differ from a full one.
        self.head.norm.bias = nnx.Param(jnp.full(1, -2.5, jnp.float32))
        self.head.norm.scale = nnx.Param(jnp.full(1, 1.25, jnp.float32))
        self.padding, self.method, self.dtype = padding, method, dtype

    def __call__(self, maps: Float[Array, "n size size 5"]) -> Float[Array, "n size size"]:
        return jax.nn.sigmoid(self.logits(maps))

    def logits(self, maps: Float[Array, "n size size 5"]) -> Float[Array, "n size size"]:
        """What comes before the sigmoid."""
        x = jnp.asarray(maps)
        require(self.padding == "zeros" or len(x) % 6 == 0, "cube padding needs six faces a cube")
        for layer in self.hidden:
            x = self._convolve(layer, x, relu=layer.frozen)
            if not layer.frozen:
                x = jax.nn.relu(layer.norm(x))
        x = self._convolve(self.head, x, relu=False).astype(jnp.float32)
        return self.head.normalise(x)[..., 0]

    def _convolve(self, layer: ConvNorm, x: Array, *, relu: bool) -> Array:
        kernel, bias = layer.weights()
        padding: Padding = "SAME"
        if self.padding == "cube":
            cubes = pad_cube(rearrange(x, "(n f) h w c -> n f h w c", f=6), _KERNEL // 2)
            x, padding = rearrange(cubes, "n f h w c -> (n f) h w c"), "VALID"
        if self.method == "tiled" or (self.method == "auto" and on_cpu()):
            return tiled_conv(x, kernel, bias, padding=padding, relu=relu)
        x = direct_conv(x.astype(self.dtype), kernel, padding=padding) + bias.astype(layer.dtype)
        return jax.nn.relu(x) if relu else x
