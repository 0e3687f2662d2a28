"""The transformer encoder that MDS-ViTNet puts on each of its trunk's feature maps."""

import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.models.attention import attention
from jaxsal.models.layers import MLP, Linear, call, layer_norm

_EPSILON = 1e-6


class TransformerLayer(nnx.Module):
    """Pre-norm self-attention and MLP."""

    def __init__(self, width: int, heads: int, *, dtype: DTypeLike, rngs: nnx.Rngs):
        require(width % heads == 0, f"a width of {width} does not divide into {heads} heads")
        self.attention_norm = layer_norm(width, _EPSILON, dtype, rngs)
        self.query, self.key, self.value, self.out = (
            Linear(width, width, dtype=dtype, rngs=rngs) for _ in range(4)
        )
        self.mlp_norm = layer_norm(width, _EPSILON, dtype, rngs)
        self.mlp = MLP(width, dtype=dtype, rngs=rngs)
        self.heads = heads

    def __call__(self, x: Float[Array, "n tokens width"]) -> Float[Array, "n tokens width"]:
        normal = self.attention_norm(x)
        query, key, value = (
            rearrange(project(normal), "n t (h d) -> n t h d", h=self.heads)
            for project in (self.query, self.key, self.value)
        )
        x += self.out(attention(query, key, value).reshape(x.shape))
        return x + self.mlp(self.mlp_norm(x))


class TransformerEncoder(nnx.Module):
    """A projection, a learned position table for a `grid` of (height, width), and two layers."""

    def __init__(
        self,
        channels: int,
        width: int,
        heads: int,
        grid: tuple[int, int],
        *,
        remat: bool = False,
        dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
    ):
        self.project = Linear(channels, width, dtype=dtype, rngs=rngs)
        self.positions = nnx.Param(jnp.zeros((grid[0] * grid[1], width)))
        layers = [TransformerLayer(width, heads, dtype=dtype, rngs=rngs) for _ in range(2)]
        self.layers = nnx.List(layers)
        self.norm = layer_norm(width, _EPSILON, dtype, rngs)
        self.grid, self.remat = tuple(grid), remat

    def __call__(self, features: Float[Array, "n h w channels"]) -> Float[Array, "n h w width"]:
        grid = features.shape[1:3]
        require(grid == self.grid, f"the encoder was built for a grid of {self.grid}, not {grid}")
        x = self.project(rearrange(features, "n h w c -> n (h w) c")) + self.positions[...]
        for layer in self.layers:
            x = call(layer, x, remat=self.remat)
        return rearrange(self.norm(x), "n (h w) c -> n h w c", h=grid[0])
