"""MDS-ViTNet's decoder: three transformer encoders and seven convolutions."""

from collections.abc import Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
from einops import repeat
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.nn.layers import ConvBlock, MapHead
from jaxsal.nn.randomness import fold_keys
from jaxsal.nn.transformer import TransformerEncoder

# For the coarsest map's stride, which of the last four convolutions double their input.
_UPSAMPLING = {32: (False, True, True, True), 16: (False, True, False, True)}


class Decoder(nnx.Module):
    """Three feature maps, coarsest first and each twice the last, to a map [n, height, width].

    Args:
        input_size: the (height, width) of the image and of the map.
        stride: of the coarsest feature map: 32 for the paper's decoder 1, 16 for its decoder 2.
        channels: of the feature maps.
        encoder_widths, encoder_heads: of the transformer encoder on each feature map.
        widths: of the four convolutions after the last gate.
        sampled_tokens, remat: see `TransformerEncoder`.
        dtype: what the layers compute in.
        rngs: for the initial weights, and for training.
    """

    def __init__(
        self,
        *,
        input_size: tuple[int, int] = (288, 384),
        stride: int = 32,
        channels: Sequence[int] = (768, 384, 192),
        encoder_widths: Sequence[int] = (768, 768, 512),
        encoder_heads: Sequence[int] = (12, 12, 8),
        widths: Sequence[int] = (256, 128, 64, 32),
        sampled_tokens: int = 0,
        remat: bool = False,
        dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
    ):
        require(stride in _UPSAMPLING, f"a decoder's stride is 32 or 16, not {stride}")
        require(
            all(side > 0 and side % stride == 0 for side in input_size),
            f"the input size must be a multiple of {stride}, not {input_size}",
        )
        grids = [(input_size[0] // stride << i, input_size[1] // stride << i) for i in range(3)]
        shapes = zip(channels, encoder_widths, encoder_heads, grids, strict=True)
        self.encoders = nnx.List(
            [
                TransformerEncoder(
                    *shape, sampled_tokens=sampled_tokens, remat=remat, dtype=dtype, rngs=rngs
                )
                for shape in shapes
            ]
        )
        upsampling = (False, False, *_UPSAMPLING[stride])
        layers = zip(pairwise((*encoder_widths, *widths)), upsampling, strict=True)
        self.blocks = nnx.List(
            [ConvBlock(*pair, upsample=up, dtype=dtype, rngs=rngs) for pair, up in layers]
        )
        self.head = MapHead(widths[-1], rngs=rngs)

    def __call__(
        self, features: Sequence[Array], keys: Array | None = None
    ) -> Float[Array, "n h w"]:
        pairs = enumerate(zip(self.encoders, features, strict=True))
        x, *gates = (encode(part, fold_keys(keys, index)) for index, (encode, part) in pairs)
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index < len(gates):
                x = jax.nn.relu(repeat(x, "n h w c -> n (h 2) (w 2) c") * gates[index])
        return self.head(x)
