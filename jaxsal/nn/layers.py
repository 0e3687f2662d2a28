"""Layers that several networks share."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal.image import direct_conv, upsampled_conv, winograd_conv
from jaxsal.image.winograd import suits_winograd

IMAGENET_MEANS, IMAGENET_DEVIATIONS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def lecun_normal(
    key: Array, shape: Sequence[int], dtype: DTypeLike = jnp.float32, *, gain: float = 1
) -> Array:
    """Drawn in a power-of-two size: compiling a generator for every shape takes half a minute."""
    size = math.prod(shape)
    draws = jax.random.normal(key, (1 << max((size - 1).bit_length(), 16),), dtype)
    return _cut(draws, tuple(shape), gain)


@partial(jax.jit, static_argnums=(1, 2))
def _cut(draws: Array, shape: tuple[int, ...], gain: float) -> Array:
    return draws[: math.prod(shape)].reshape(shape) * (math.prod(shape[:-1]) / gain) ** -0.5


def _dot(left: Array, right: Array, *axes: Any, **options: Any) -> Array:
    """A CPU uses its bfloat16 instructions, at twice the speed, only for a float32 result."""
    options["preferred_element_type"] = jnp.promote_types(left.dtype, jnp.float32)
    return jax.lax.dot_general(left, right, *axes, **options).astype(left.dtype)


Linear = partial(nnx.Linear, kernel_init=lecun_normal, dot_general=_dot)
Conv = partial(nnx.Conv, kernel_init=lecun_normal)


def imagenet_scaled(images: Array) -> Array:
    """RGB in [0, 1], standardised as ImageNet trunks expect it."""
    return (images - jnp.array(IMAGENET_MEANS)) / jnp.array(IMAGENET_DEVIATIONS)


class ConvNorm(nnx.Module):
    """A convolution's parameters and the batch norm that follows it, with PyTorch's constants."""

    def __init__(self, channels: int, features: int, size: int, dtype: DTypeLike, rngs: nnx.Rngs):
        self.conv = Conv(channels, features, (size, size), dtype=dtype, rngs=rngs)
        self.norm = nnx.BatchNorm(features, momentum=0.9, epsilon=1e-5, dtype=dtype, rngs=rngs)
        self.dtype = dtype

    @property
    def frozen(self) -> bool:
        return bool(self.norm.use_running_average)

    def weights(self) -> tuple[Array, Array]:
        """Kernel and bias. At inference the batch norm is folded into them."""
        conv, norm = self.conv, self.norm
        assert conv.bias is not None and norm.scale is not None and norm.bias is not None
        if not self.frozen:
            # The norm cancels the bias: its gradient is only rounding, which Adam would amplify.
            return conv.kernel[...], jax.lax.stop_gradient(conv.bias[...])
        gain = norm.scale[...] * jax.lax.rsqrt(norm.var[...] + norm.epsilon)
        return conv.kernel[...] * gain, (conv.bias[...] - norm.mean[...]) * gain + norm.bias[...]

    def normalise(self, x: Array) -> Array:
        """Whatever of the batch norm `weights` has not done."""
        return x if self.frozen else self.norm(x)


class ConvBlock(ConvNorm):
    """Optional nearest-neighbour ×2, then a 3×3 convolution, batch norm and ReLU."""

    def __init__(
        self,
        channels: int,
        features: int,
        *,
        stride: int = 1,
        upsample: bool = False,
        dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
    ):
        super().__init__(channels, features, 3, dtype, rngs)
        self.stride, self.upsample = stride, upsample

    def __call__(self, x: Array) -> Array:
        kernel, bias = self.weights()
        x = x.astype(self.dtype)
        if self.upsample:
            x = upsampled_conv(x, kernel)
        elif self.stride == 1 and suits_winograd(x, kernel):
            x = winograd_conv(x, kernel)
        else:
            # PyTorch pads both sides; at stride 2, XLA's "SAME" would pad only one.
            x = direct_conv(x, kernel, padding=[(1, 1)] * 2, stride=self.stride)
        return jax.nn.relu(self.normalise(x + bias.astype(x.dtype)))


class MapHead(nnx.Module):
    """A 3×3 convolution to one channel and a sigmoid, in float32: [n, h, w, c] to [n, h, w]."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs):
        # Start as dark as a saliency map, where the sigmoid leaves room for contrast.
        dark = nnx.initializers.constant(-3)
        self.conv = Conv(channels, 1, (3, 3), bias_init=dark, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        assert self.conv.bias is not None
        logits = direct_conv(x.astype(jnp.float32), self.conv.kernel[...]) + self.conv.bias[...]
        return jax.nn.sigmoid(logits[..., 0])


class MLP(nnx.Module):
    """A transformer's feed-forward layer: four times as wide, with exact GELU by default."""

    def __init__(self, width: int, *, tanh_gelu: bool = False, dtype: DTypeLike, rngs: nnx.Rngs):
        self.tanh_gelu = tanh_gelu
        self.expand = Linear(width, 4 * width, dtype=dtype, rngs=rngs)
        self.contract = Linear(4 * width, width, dtype=dtype, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        return self.contract(jax.nn.gelu(self.expand(x), approximate=self.tanh_gelu))


def layer_norm(width: int, epsilon: float, dtype: DTypeLike, rngs: nnx.Rngs) -> nnx.LayerNorm:
    # The one-pass variance loses digits on Swin's large activations.
    return nnx.LayerNorm(width, epsilon=epsilon, use_fast_variance=False, dtype=dtype, rngs=rngs)


def call(module: nnx.Module, *args: Array | None, remat: bool) -> Array:
    """Call a module; with `remat`, its activations are computed again for the gradient."""
    return nnx.remat(lambda module, *args: module(*args))(module, *args) if remat else module(*args)
