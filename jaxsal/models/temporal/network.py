"""The network from a shot's cues to a density."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxsal.image import direct_conv, resize, resize_map
from jaxsal.models.temporal.cues import CHANNELS, LAGS
from jaxsal.nn.layers import Conv, Linear


class TemporalNetwork(nnx.Module):
    """It starts as the mean of the still maps' logarithms, and learns a correction.

    Places compete for attention, so each is also told what the places that draw the eye are like.
    """

    def __init__(self, width: int, *, rngs: nnx.Rngs):
        zeros = nnx.initializers.zeros
        self.first = Conv(CHANNELS, width, (3, 3), rngs=rngs)
        self.around = Conv(width, width, (3, 3), rngs=rngs)
        self.scene = Linear(2 * width, width, rngs=rngs)
        self.second = Conv(width, width, (3, 3), rngs=rngs)
        self.head = Conv(width, 1, (3, 3), kernel_init=zeros, rngs=rngs)
        self.lags = nnx.Param(jnp.full(LAGS, 1 / LAGS))
        self.prior = nnx.Param(jnp.zeros((5, 4)))  # Its left half; the right is the mirror image.

    def __call__(
        self, cues: Float[Array, "n h w c"], *, on_sphere: bool = False
    ) -> Float[Array, "n h w"]:
        def convolved(layer: nnx.Conv, x: Array) -> Array:
            x = jnp.pad(x, [(0, 0), (1, 1), (0, 0), (0, 0)], "edge")
            x = jnp.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)], "wrap" if on_sphere else "edge")
            assert layer.bias is not None
            return direct_conv(x, layer.kernel[...], padding="VALID") + layer.bias[...]

        shape = cues.shape[1], cues.shape[2]
        logs = cues[..., :LAGS] @ self.lags[...]
        x = jax.nn.gelu(convolved(self.first, cues / 2))
        coarse = resize(x, (max(shape[0] // 4, 1), max(shape[1] // 4, 1)), method="area")
        attended = (jax.nn.softmax(logs, (1, 2))[..., None] * x).sum((1, 2))
        scene = self.scene(jnp.hstack([attended, x.mean((1, 2))]))[:, None, None]
        context = resize(convolved(self.around, coarse), shape) + scene
        x += jax.nn.gelu(convolved(self.second, x) + context)
        logs += convolved(self.head, x)[..., 0]
        if not on_sphere:
            logs += resize_map(jnp.hstack([self.prior[...], self.prior[:, ::-1]]), shape)
        return jax.nn.softmax(logs, (1, 2))
