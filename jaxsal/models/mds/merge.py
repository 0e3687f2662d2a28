"""CNN-Merge, the second stage of MDS-ViTNet."""

from collections.abc import Sequence

import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.nn.layers import ConvBlock, MapHead


class CNNMerge(nnx.Module):
    """Both decoders' maps as channels, [n, height, width, 2], to one map [n, height, width].

    Args:
        widths: the channels at a half, again at a half, and at a quarter of the size.
        dtype: what the layers compute in.
        rngs: for the initial weights.
    """

    def __init__(
        self,
        *,
        widths: Sequence[int] = (32, 64, 128),
        dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
    ):
        narrow, middle, wide = widths
        self.blocks = nnx.List(
            [
                ConvBlock(2, narrow, stride=2, dtype=dtype, rngs=rngs),
                ConvBlock(narrow, middle, dtype=dtype, rngs=rngs),
                ConvBlock(middle, wide, stride=2, dtype=dtype, rngs=rngs),
                ConvBlock(wide, wide, dtype=dtype, rngs=rngs),
                ConvBlock(wide, middle, upsample=True, dtype=dtype, rngs=rngs),
                ConvBlock(middle, narrow, upsample=True, dtype=dtype, rngs=rngs),
            ]
        )
        self.head = MapHead(narrow, rngs=rngs)

    def __call__(self, maps: Float[Array, "n h w 2"]) -> Float[Array, "n h w"]:
        x = jnp.asarray(maps)
        require(x.shape[1] % 4 == x.shape[2] % 4 == 0, "CNN-Merge needs sides that divide by 4")
        for block in self.blocks:
            x = block(x)
        return self.head(x)
