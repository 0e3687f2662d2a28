"""MSI-Net, the contextual encoder-decoder of Kroner et al. (2020)."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from einops import rearrange
from flax import nnx
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.image.scaling import PIXELS
from jaxsal.trunks.vgg import VGG16, PlainConv, max_pool

_DILATIONS = (1, 4, 8, 12)


class MSINet(nnx.Module):
    """RGB in [0, 1], with sides that 8 divides, to maps in [0, 1].

    Args:
        width: the first block's channels; 64 as published.
        dtype: what the layers compute in.
        rngs: for the initial weights.
    """

    def __init__(self, *, width: int = 64, dtype: DTypeLike = jnp.float32, rngs: nnx.Rngs):
        self.trunk = VGG16(width=width, dtype=dtype, rngs=rngs)
        sizes = (1, 3, 3, 3, 1)
        self.context = nnx.List([PlainConv(20 * width, 4 * width, k, rngs=rngs) for k in sizes])
        self.mix = PlainConv(20 * width, 4 * width, 1, rngs=rngs)
        widths = pairwise((4 * width, 2 * width, width, width // 2))
        self.decoder = nnx.List([PlainConv(a, b, rngs=rngs) for a, b in widths])
        self.head = PlainConv(width // 2, 1, linear=True, rngs=rngs)

    def __call__(self, images: Float[Array, "n h w 3"]) -> Float[Array, "n h w"]:
        require(images.shape[1] % 8 == images.shape[2] % 8 == 0, "sides must be multiples of 8")
        x = self.trunk.centred(images)
        for block in self.trunk.blocks[:3]:
            x = max_pool(block(x))
        fourth = _sliding_max(self.trunk.blocks[3](x))
        fifth = _sliding_max(self.trunk.blocks[4](fourth, dilation=2))
        x = jnp.concatenate([x, fourth, fifth], axis=-1)

        near = [layer(x, dilation=d) for layer, d in zip(self.context, _DILATIONS, strict=False)]
        whole = jnp.broadcast_to(self.context[-1](x.mean((1, 2), keepdims=True)), near[0].shape)
        x = self.mix(jnp.concatenate([*near, whole], axis=-1))
        for layer in self.decoder:
            x = layer(_doubled(x))
        y = self.head(x.astype(jnp.float32))[..., 0]
        y -= y.min(PIXELS, keepdims=True)
        return y / (y.max(PIXELS, keepdims=True) + 1e-7)


def _neighbours(x: Array) -> tuple[Array, Array, Array, Array]:
    """Each pixel, and those to its right, below it and both; the last row and column repeat."""
    count, height, width, channels = x.shape
    # Updates in place, because XLA would fuse a pad, branches and all, into what follows.
    x = lax.dynamic_update_slice(
        jnp.zeros((count, height + 1, width + 1, channels), x.dtype), x, (0, 0, 0, 0)
    )
    x = lax.dynamic_update_slice(x, x[:, -2:-1], (0, height, 0, 0))
    x = lax.dynamic_update_slice(x, x[:, :, -2:-1], (0, 0, width, 0))
    return x[:, :-1, :-1], x[:, :-1, 1:], x[:, 1:, :-1], x[:, 1:, 1:]


def _sliding_max(x: Array) -> Array:
    here, right, below, both = _neighbours(x)
    return jnp.maximum(jnp.maximum(here, right), jnp.maximum(below, both))


def _doubled(x: Array) -> Array:
    """TensorFlow 1's bilinear ×2, which keeps the old pixels and puts means between them."""
    shares = np.array([[1, 0.5], [0, 0.5]])  # [old pixel or the next, even or odd output]
    weights = np.einsum("ay,bx->abyx", shares, shares).reshape(4, 2, 1, 2, 1).astype(x.dtype)
    pairs = zip(weights, _neighbours(x), strict=True)
    first, *rest = (near[:, :, None, :, None] * weight for weight, near in pairs)
    return rearrange(sum(rest, first), "n h y w x c -> n (h y) (w x) c")
