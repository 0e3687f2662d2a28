"""Depthwise convolution. XLA's own is many times slower on a CPU than shifted products."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxsal.hardware import on_cpu
from jaxsal.image.autodiff import Pair, bilinear_tangent


def depthwise_conv(
    images: Float[Array, "n h w c"], kernel: Float[Array, "k k c"], *, stride: int = 1
) -> Float[Array, "n new_h new_w c"]:
    """Convolve each channel with its own odd-sized kernel, with k // 2 zeros on every side.

    Args:
        images: floats, [n, height, width, channels].
        kernel: [k, k, channels], with k odd.
        stride: the step between outputs, in pixels.

    Returns:
        [n, ⌈height / stride⌉, ⌈width / stride⌉, channels], in the images' type.

    >>> depthwise_conv(jnp.ones((1, 2, 3, 1)), jnp.ones((3, 3, 1)))[0, :, :, 0].tolist()
    [[4.0, 6.0, 4.0], [4.0, 6.0, 4.0]]
    """
    kernel = kernel.astype(images.dtype)
    return (_shifted if on_cpu() else _grouped)(images, kernel, stride)


def _grouped(images: Array, kernel: Array, stride: int) -> Array:
    return lax.conv_general_dilated(
        images,
        kernel[:, :, None],
        (stride, stride),
        [(len(kernel) // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=images.shape[-1],
    )


def _windows(images: Array, size: int, stride: int) -> list[Array]:
    """What each tap sees, in the kernel's order."""
    count, height, width, channels = images.shape
    half = size // 2
    # An update in place, because XLA would fuse a plain pad, bounds checks and all, into each tap.
    padded = jnp.zeros((count, height + 2 * half, width + 2 * half, channels), images.dtype)
    padded = lax.dynamic_update_slice(padded, images, (0, half, half, 0))
    return [
        lax.slice(
            padded, (0, y, x, 0), (count, y + height, x + width, channels), (1, stride, stride, 1)
        )
        for y, x in np.ndindex(size, size)
    ]


def _correlate(images: Array, kernel: Array, stride: int) -> Array:
    # In lax, because jax.numpy would take most of a second to trace a network's taps.
    weights = lax.split(kernel.reshape(-1, 1, 1, kernel.shape[-1]), [1] * len(kernel) ** 2)
    return reduce(lax.add, map(lax.mul, _windows(images, len(kernel), stride), weights))


_shifted = jax.custom_jvp(_correlate, nondiff_argnums=(2,))


@_shifted.defjvp
def _tangent(stride: int, primals: Pair, tangents: Pair) -> Pair:
    result = _shifted(*primals, stride)
    return result, bilinear_tangent(
        primals,
        tangents,
        result,
        forward=partial(_correlate, stride=stride),
        backward=partial(_backward, stride=stride),
        plain=partial(_grouped, stride=stride),
    )


def _backward(images: Array, kernel: Array, grad: Array, stride: int) -> Pair:
    """The images' gradient is one more convolution, where autodiff would pad once per tap."""
    sums = [(window * grad).sum((0, 1, 2)) for window in _windows(images, len(kernel), stride)]
    spread = jnp.zeros_like(images).at[:, ::stride, ::stride].set(grad) if stride > 1 else grad
    return _correlate(spread, kernel[::-1, ::-1], 1), jnp.stack(sums).reshape(kernel.shape)
