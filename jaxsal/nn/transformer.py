"""The transformer encoder that MDS-ViTNet puts on each of its trunk's feature maps."""

import jax
import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from jaxsal.errors import require
from jaxsal.nn.attention import attention
from jaxsal.nn.layers import MLP, Linear, call, layer_norm
from jaxsal.nn.randomness import Randomness, fold_keys

_EPSILON = 1e-6


class TransformerLayer(nnx.Module):
    """Pre-norm self-attention and MLP."""

    def __init__(
        self, width: int, heads: int, *, tanh_gelu: bool = False, dtype: DTypeLike, rngs: nnx.Rngs
    ):
        require(width % heads == 0, f"a width of {width} does not divide into {heads} heads")
        self.attention_norm = layer_norm(width, _EPSILON, dtype, rngs)
        self.query, self.key, self.value, self.out = (
            Linear(width, width, dtype=dtype, rngs=rngs) for _ in range(4)
        )
        self.mlp_norm = layer_norm(width, _EPSILON, dtype, rngs)
        self.mlp = MLP(width, tanh_gelu=tanh_gelu, dtype=dtype, rngs=rngs)
        self.heads = heads

    def __call__(
        self, x: Float[Array, "n tokens width"], chosen: Int[Array, "n sources"] | None = None
    ) -> Float[Array, "n tokens width"]:
        """Every token attends to all tokens, or only to the `chosen` ones."""
        normal = self.attention_norm(x)
        sources = normal if chosen is None else jnp.take_along_axis(normal, chosen[..., None], 1)
        query, key, value = (
            rearrange(projected, "n t (h d) -> n t h d", h=self.heads)
            for projected in (self.query(normal), self.key(sources), self.value(sources))
        )
        x += self.out(attention(query, key, value).reshape(x.shape))
        return x + self.mlp(self.mlp_norm(x))


class TransformerEncoder(nnx.Module):
    """A projection, a learned position table and two layers: [n, h, w, channels] to [..., width].

    Args:
        channels: of the input.
        width, heads: of the layers, and of their attention.
        grid: the (height, width) of the input.
        sampled_tokens: in training, attend to only this many tokens, drawn at random, which costs
            far less on a large grid; 0 for all.
        remat: compute each layer's activations again for the gradient, to save memory.
        dtype: what the layers compute in.
        rngs: for the initial weights, and for training.
    """

    def __init__(
        self,
        channels: int,
        width: int,
        heads: int,
        grid: tuple[int, int],
        *,
        sampled_tokens: int = 0,
        remat: bool = False,
        dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
    ):
        self.project = Linear(channels, width, dtype=dtype, rngs=rngs)
        self.positions = nnx.Param(jnp.zeros((grid[0] * grid[1], width)))
        layers = [TransformerLayer(width, heads, dtype=dtype, rngs=rngs) for _ in range(2)]
        self.layers = nnx.List(layers)
        self.norm = layer_norm(width, _EPSILON, dtype, rngs)
        self.randomness = Randomness(rngs)
        self.grid, self.sampled_tokens, self.remat = tuple(grid), sampled_tokens, remat

    def __call__(
        self, features: Float[Array, "n h w channels"], keys: Array | None = None
    ) -> Float[Array, "n h w width"]:
        grid, keys = features.shape[1:3], self.randomness(keys, len(features))
        require(grid == self.grid, f"the encoder was built for a grid of {self.grid}, not {grid}")
        x = self.project(rearrange(features, "n h w c -> n (h w) c")) + self.positions[...]
        for index, layer in enumerate(self.layers):
            x = call(layer, x, self._choose(fold_keys(keys, index), x.shape[1]), remat=self.remat)
        return rearrange(self.norm(x), "n (h w) c -> n h w c", h=grid[0])

    def _choose(self, keys: Array | None, tokens: int) -> Array | None:
        if keys is None or not 0 < self.sampled_tokens < tokens:
            return None
        return jax.vmap(lambda key: jax.random.randint(key, (self.sampled_tokens,), 0, tokens))(
            keys
        )
