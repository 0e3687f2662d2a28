"""Plain convolutions. Images are [batch, height, width, channels], kernels [k, k, in, out]."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import lax
from jaxtyping import Array, Float

from jaxsal.hardware import on_cpu
from jaxsal.image.autodiff import varying_zero

Padding = Literal["SAME", "VALID"]
_Pads = tuple[tuple[int, int], ...]


def direct_conv(
    images: Float[Array, "n h w c"],
    kernel: Float[Array, "k k c o"],
    *,
    padding: Padding | list[tuple[int, int]] = "SAME",
    stride: int = 1,
) -> Float[Array, "n new_h new_w o"]:
    """XLA's convolution, with a faster kernel gradient on a CPU.

    Args:
        images: floats, [n, height, width, in].
        kernel: [k, k, in, out].
        padding: "SAME", "VALID", or the zeros to add as [(top, bottom), (left, right)].
        stride: the step between outputs, in pixels.

    Returns:
        [n, new_height, new_width, out], in the images' type.
    """
    if isinstance(padding, str):
        padding = lax.padtype_to_pads(images.shape[1:3], kernel.shape[:2], (stride,) * 2, padding)
    convolve = _conv_on_cpu if on_cpu() else _conv
    return convolve(images, kernel.astype(images.dtype), tuple(padding), stride)


def upsampled_conv(
    images: Float[Array, "n h w c"], kernel: Float[Array, "3 3 c o"]
) -> Float[Array, "n 2*h 2*w o"]:
    """Nearest-neighbour ×2, then a 3×3 "SAME" convolution.

    It runs as four 2×2 convolutions of the small image, with 2.25 times fewer multiplications.

    Args:
        images: floats, [n, height, width, in].
        kernel: [3, 3, in, out].

    Returns:
        [n, 2·height, 2·width, out], in the images' type.
    """
    height, width = images.shape[1:3]
    # [output parity, small tap, large tap]: which of the three taps land on the same small pixel.
    merge = np.array([[[1, 0, 0], [0, 1, 1]], [[1, 1, 0], [0, 0, 1]]], np.float32)
    merged = jnp.einsum("aiy,bjx,yxco->ijcabo", merge, merge, kernel, precision="highest")
    phases = direct_conv(images, merged.reshape(2, 2, kernel.shape[2], -1), padding=[(1, 1)] * 2)
    phases = rearrange(phases, "n h w (a b o) -> a b n h w o", a=2, b=2)
    aligned = [phases[a, b, :, a : a + height, b : b + width] for a, b in np.ndindex(2, 2)]
    return rearrange(aligned, "(a b) n h w o -> n (h a) (w b) o", a=2)


def dilated_conv(
    images: Float[Array, "n h w c"], kernel: Float[Array, "k k c o"], dilation: int
) -> Float[Array, "n h w o"]:
    """A dilated "SAME" convolution, as one matrix product per tap.

    The products are shifted, not the images, which suits layers with more inputs than outputs.

    Args:
        images: floats, [n, height, width, in].
        kernel: [k, k, in, out], with k odd.
        dilation: the distance between the kernel's taps, in pixels.

    Returns:
        [n, height, width, out], in the images' type.
    """
    size, kernel = len(kernel), kernel.astype(images.dtype)
    if size == 1:
        return images @ kernel[0, 0]
    count, height, width, _ = images.shape
    margin, features = dilation * (size // 2), kernel.shape[3]

    # A loop, because XLA would otherwise hold every tap's product at once.
    def add(total: Array, tap: tuple[Array, Array]) -> tuple[Array, None]:
        weights, (y, x) = tap
        product = images @ weights
        product += lax.dynamic_slice(total, (0, y, x, 0), product.shape)
        return lax.dynamic_update_slice(total, product, (0, y, x, 0)), None

    corners = 2 * margin - dilation * jnp.array(list(np.ndindex(size, size)))
    start = jnp.zeros((count, height + 2 * margin, width + 2 * margin, features), images.dtype)
    start += varying_zero(images, kernel)
    total, _ = lax.scan(add, start, (kernel.reshape(size * size, -1, features), corners))
    return total[:, margin : margin + height, margin : margin + width]


def _conv(images: Array, kernel: Array, pads: _Pads, stride: int) -> Array:
    layout = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(images, kernel, (stride,) * 2, pads, dimension_numbers=layout)


_conv_on_cpu = jax.custom_jvp(_conv, nondiff_argnums=(2, 3))


@_conv_on_cpu.defjvp
def _conv_tangent(
    pads: _Pads, stride: int, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The kernel's part is one matrix product per tap, whose gradient is far faster on a CPU."""
    (images, kernel), (d_images, d_kernel) = primals, tangents
    result = _conv(images, kernel, pads, stride)
    tangent, size = _conv(d_images, kernel, pads, stride), kernel.shape[:2]
    # Whichever side has fewer channels is the one that gets shifted.
    project_first = stride == 1 and kernel.shape[3] < kernel.shape[2]
    if project_first:
        images = jnp.einsum("nhwc,yxco->yxnhwo", images, d_kernel)
    for tap in np.ndindex(size):
        window = _window(images[tap] if project_first else images, pads, tap, stride, result.shape)
        tangent += window if project_first else window @ d_kernel[tap]
    return result, tangent


def _window(
    images: Array, pads: _Pads, tap: tuple[int, ...], stride: int, shape: tuple[int, ...]
) -> Array:
    """What one tap of the kernel sees, for an output of `shape`."""
    ends = [
        (before - start, start + (count - 1) * stride + 1 - before - side, 0)
        for (before, _), start, count, side in zip(
            pads, tap, shape[1:3], images.shape[1:3], strict=True
        )
    ]
    # Columns and channels as one axis, which vectorises however few the channels.
    channels = images.shape[3]
    rows = images.reshape(*images.shape[:2], -1)
    config = [(0, 0, 0), ends[0], (channels * ends[1][0], channels * ends[1][1], 0)]
    seen = lax.pad(rows, jnp.zeros((), images.dtype), config)
    return seen.reshape(*seen.shape[:2], -1, channels)[:, ::stride, ::stride]
