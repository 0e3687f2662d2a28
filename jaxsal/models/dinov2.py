"""DINOv2's small vision transformer (Oquab et al. 2023)."""

import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.image import resize
from jaxsal.models.layers import Linear, imagenet_scaled, layer_norm
from jaxsal.models.transformer import TransformerLayer

_PATCH, _GRID, _WIDTH, _HEADS, _DEPTH = 14, 37, 384, 6, 12
_TAPS = (3, 7, 9, 11)


class DINOv2(nnx.Module):
    """RGB in [0, 1] to the normalised patch tokens after blocks 4, 8, 10 and 12, at stride 14.

    The layer scales of the original are part of the weights that they follow.
    """

    channels = (_WIDTH,) * len(_TAPS)

    def __init__(self, *, dtype: DTypeLike = jnp.float32, rngs: nnx.Rngs):
        self.embed = Linear(3 * _PATCH**2, _WIDTH, dtype=dtype, rngs=rngs)
        self.class_token = nnx.Param(jnp.zeros(_WIDTH))
        self.positions = nnx.Param(jnp.zeros((_GRID, _GRID, _WIDTH)))
        self.blocks = nnx.List(
            [TransformerLayer(_WIDTH, _HEADS, dtype=dtype, rngs=rngs) for _ in range(_DEPTH)]
        )
        self.top = layer_norm(_WIDTH, 1e-6, dtype, rngs)

    def __call__(self, images: Float[Array, "n h w 3"]) -> list[Array]:
        count, height, width, _ = images.shape
        require(height % _PATCH == width % _PATCH == 0, f"sides must be multiples of {_PATCH}")
        grid = height // _PATCH, width // _PATCH
        patches = rearrange(
            imagenet_scaled(images), "n (h y) (w x) c -> n h w (y x c)", y=_PATCH, x=_PATCH
        )
        positions = resize(self.positions[...], grid, method="bicubic", antialias=False)
        tokens = rearrange(self.embed(patches) + positions, "n h w c -> n (h w) c")
        x = jnp.concatenate(
            [jnp.broadcast_to(self.class_token[...], (count, 1, _WIDTH)), tokens], 1
        )
        taps = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in _TAPS:
                taps.append(self.top(x[:, 1:]).reshape(count, *grid, _WIDTH))
        return taps
