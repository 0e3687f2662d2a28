"""SalGAN (Pan et al. 2017): its generator and its discriminator."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.image import direct_conv
from jaxsal.nn.layers import Linear
from jaxsal.trunks.vgg import VGG16, ConvStack, PlainConv, max_pool

_DECODER = ((8, 8, 8, 8), (8, 8, 8, 8), (8, 4, 4, 4), (4, 2, 2), (2, 1, 1))


class SalGAN(nnx.Module):
    """RGB in [0, 1], with sides that 16 divides, to maps in (0, 1).

    Args:
        width: the first block's channels; 64 as published.
        dtype: what the layers compute in.
        rngs: for the initial weights.
    """

    def __init__(self, *, width: int = 64, dtype: DTypeLike = jnp.float32, rngs: nnx.Rngs):
        self.trunk = VGG16(width=width, dtype=dtype, rngs=rngs)
        self.decoder = nnx.List(
            [ConvStack([width * times for times in block], rngs=rngs) for block in _DECODER]
        )
        self.head = PlainConv(width, 1, 1, linear=True, rngs=rngs)
        # Start as flat and dark as a mean saliency map, far from where the sigmoid saturates.
        self.head.kernel[...] /= 10
        self.head.bias[...] -= 2

    def __call__(self, images: Float[Array, "n h w 3"]) -> Float[Array, "n h w"]:
        require(images.shape[1] % 16 == images.shape[2] % 16 == 0, "sides must be multiples of 16")
        x = self.trunk.centred(images[..., ::-1])
        for index, block in enumerate(self.trunk.blocks):
            x = block(max_pool(x) if index else x)
        for index, block in enumerate(self.decoder):
            x = block(x, upsample=index > 0)
        return jax.nn.sigmoid(self.head(x.astype(jnp.float32))[..., 0])


class Discriminator(nnx.Module):
    """The logit of a map's being human, from the map and its RGB image, both in [0, 1].

    Args:
        input_size: their (height, width), in multiples of 16.
        rngs: for the initial weights.
    """

    def __init__(self, input_size: tuple[int, int], *, rngs: nnx.Rngs):
        self.blend = PlainConv(4, 3, 1, rngs=rngs)
        # The published network takes raw pixels beside the map. They start at the map's scale.
        self.blend.kernel[...] /= jnp.array([1, 255, 255, 255])[:, None]
        self.blend.bias[...] += 1
        self.first = PlainConv(3, 32, rngs=rngs)
        self.second = ConvStack((32, 64, 64), rngs=rngs)
        self.third = nnx.List([PlainConv(64, 64, rngs=rngs) for _ in range(2)])
        widths = input_size[0] * input_size[1] // 4, 100, 2, 1
        self.dense = nnx.List([Linear(*widths[i : i + 2], rngs=rngs) for i in range(3)])

    def __call__(
        self, maps: Float[Array, "n h w"], images: Float[Array, "n h w 3"]
    ) -> Float[Array, "n"]:
        x = jnp.concatenate([maps[..., None], 255 * images], axis=-1)
        x = max_pool(self.second(max_pool(self.first(self.blend(x)), 4)))
        for layer in self.third:  # Weight normalisation, with a gain of 1.
            kernel = layer.kernel[...]
            kernel /= jnp.sqrt((kernel * kernel).sum((0, 1, 2)))
            x = jax.nn.relu(direct_conv(x, kernel) + layer.bias[...])
        x = max_pool(x).reshape(len(x), -1)
        for dense in self.dense[:-1]:
            x = jnp.tanh(dense(x))
        return self.dense[-1](x)[:, 0]
