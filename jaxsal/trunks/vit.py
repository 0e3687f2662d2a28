"""What vision transformers share."""

from collections.abc import Collection

import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.image import resize
from jaxsal.nn.layers import Linear, layer_norm
from jaxsal.nn.transformer import TransformerLayer
from jaxsal.trunks.trunk import Trunk

_DEPTH, _HEAD_WIDTH = 12, 64


class VisionTransformer(Trunk):
    """Twelve layers over patches of `stride` pixels, with a position table of `grid`² entries."""

    upsample, is_downloaded = 2, True

    def __init__(self, grid: int, *, tanh_gelu: bool, dtype: DTypeLike, rngs: nnx.Rngs):
        width = self.channels[0]
        self.embed = Linear(3 * self.stride**2, width, dtype=dtype, rngs=rngs)
        self.positions = nnx.Param(jnp.zeros((grid, grid, width)))
        self.blocks = nnx.List(
            TransformerLayer(
                width, width // _HEAD_WIDTH, tanh_gelu=tanh_gelu, dtype=dtype, rngs=rngs
            )
            for _ in range(_DEPTH)
        )
        self.top = layer_norm(width, 1e-6, dtype, rngs)

    def features(
        self, scaled: Float[Array, "n h w 3"], after: Collection[int], first: Array | None = None
    ) -> list[Array]:
        """The normalised patch tokens `after` some blocks. `first` is a class token."""
        count, height, width, _ = scaled.shape
        side = self.stride
        require(height % side == width % side == 0, f"sides must be multiples of {side}")
        grid = height // side, width // side
        patches = rearrange(scaled, "n (h y) (w x) c -> n h w (y x c)", y=side, x=side)
        positions = resize(self.positions[...], grid, method="bicubic", antialias=False)
        x = rearrange(self.embed(patches) + positions, "n h w c -> n (h w) c")
        if first is not None:
            x = jnp.concatenate([jnp.broadcast_to(first, (count, 1, len(first))), x], 1)
        features = []
        for index, block in enumerate(self.blocks[: max(after) + 1]):
            x = block(x)
            if index in after:
                features.append(self.top(x[:, -grid[0] * grid[1] :]).reshape(count, *grid, -1))
        return features
