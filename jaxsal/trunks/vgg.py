"""VGG-16's convolutions (Simonyan and Zisserman 2015), which MSI-Net and SalGAN share."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from einops import reduce
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal.errors import require
from jaxsal.image import dilated_conv, direct_conv, upsampled_conv, winograd_conv
from jaxsal.image.winograd import suits_winograd
from jaxsal.nn.layers import IMAGENET_DEVIATIONS, IMAGENET_MEANS, lecun_normal
from jaxsal.trunks.hub import read_tensors

# Both networks subtract these from pixels in 0 to 255, whatever the order of the channels.
MEANS = (103.939, 116.779, 123.68)
_BLOCKS = ((1, 1), (2, 2), (4, 4, 4), (8, 8, 8), (8, 8, 8))
# Where torchvision keeps the thirteen convolutions.
_FEATURES = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)


class PlainConv(nnx.Module):
    """A convolution that keeps the size, with a bias and, unless it is `linear`, a ReLU."""

    def __init__(
        self, channels: int, features: int, size: int = 3, *, linear: bool = False, rngs: nnx.Rngs
    ):
        kernel = lecun_normal(
            rngs.params(), (size, size, channels, features), gain=1 if linear else 2
        )
        self.kernel, self.bias = nnx.Param(kernel), nnx.Param(jnp.zeros(features))
        self.linear = linear

    def __call__(self, x: Array, *, dilation: int = 1, upsample: bool = False) -> Array:
        kernel = self.kernel[...]
        if suits_winograd(x, kernel, upsample):
            x = winograd_conv(x.repeat(2, 1).repeat(2, 2) if upsample else x, kernel, dilation)
        elif upsample:
            x = upsampled_conv(x, kernel)
        elif dilation > 1 or len(kernel) == 1:
            x = dilated_conv(x, kernel, dilation)
        else:
            x = direct_conv(x, kernel)
        x += self.bias[...].astype(x.dtype)
        return x if self.linear else jax.nn.relu(x)


class ConvStack(nnx.Module):
    """3×3 convolutions through `widths`; `upsample` repeats each pixel 2×2 before the first."""

    def __init__(self, widths: Sequence[int], *, rngs: nnx.Rngs):
        self.layers = nnx.List([PlainConv(a, b, rngs=rngs) for a, b in pairwise(widths)])

    def __call__(self, x: Array, *, dilation: int = 1, upsample: bool = False) -> Array:
        for index, layer in enumerate(self.layers):
            x = layer(x, dilation=dilation, upsample=upsample and not index)
        return x


class VGG16(nnx.Module):
    """Five `blocks` of convolutions, between which each network pools in its own way.

    Args:
        width: the first block's channels; 64 as published.
        dtype: what the layers compute in.
        rngs: for the initial weights.
    """

    def __init__(self, *, width: int = 64, dtype: DTypeLike = jnp.float32, rngs: nnx.Rngs):
        inputs = (3, *(width * block[-1] for block in _BLOCKS))
        self.blocks = nnx.List(
            [
                ConvStack((channels, *(width * times for times in block)), rngs=rngs)
                for channels, block in zip(inputs, _BLOCKS, strict=False)
            ]
        )
        # The pixels are a hundred times larger than the usual start expects.
        self.blocks[0].layers[0].kernel[...] /= 64
        self.dtype = dtype

    def centred(self, images: Array) -> Array:
        """From [0, 1] to what the first block takes."""
        return (255 * images - jnp.array(MEANS)).astype(self.dtype)


def load_imagenet_vgg(trunk: VGG16, source: str, *, bgr: bool) -> None:
    """torchvision's weights expect standardised RGB; the first layer takes over the difference."""
    tensors = read_tensors(source, prefix="features.")
    for layer, index in zip(layers_of(trunk.blocks), _FEATURES, strict=True):
        require(f"features.{index}.weight" in tensors, f"{source} is not torchvision's VGG-16")
        kernel = tensors[f"features.{index}.weight"].transpose(2, 3, 1, 0)
        bias = tensors[f"features.{index}.bias"]
        if not index:
            order = slice(None, None, -1 if bgr else 1)
            kernel = (kernel / (255 * np.array(IMAGENET_DEVIATIONS))[:, None])[:, :, order]
            bias = bias + (MEANS - 255 * np.array(IMAGENET_MEANS)[order]) @ kernel.sum((0, 1))
        set_layer(layer, kernel, bias, f"{source}: features.{index}")


def layers_of(blocks: Iterable[ConvStack]) -> list[PlainConv]:
    return [layer for block in blocks for layer in block.layers]


def set_layer(layer: PlainConv, kernel: np.ndarray, bias: np.ndarray, source: str) -> None:
    for variable, value in ((layer.kernel, kernel), (layer.bias, bias)):
        require(value.shape == variable.shape, f"{source} has a shape that does not fit")
        require(np.isfinite(value).all(), f"{source} holds NaN or infinite values")
        variable.set_value(jnp.asarray(np.asarray(value, np.float32)))


def max_pool(x: Array, size: int = 2) -> Array:
    return reduce(x, "n (h y) (w x) c -> n h w c", "max", y=size, x=size)
