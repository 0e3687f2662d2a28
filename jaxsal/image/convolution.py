"""Plain convolutions. Images are [batch, height, width, channels], kernels [k, k, in, out]."""

from typing import Literal

import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import lax
from jaxtyping import Array, Float

Padding = Literal["SAME", "VALID"]


def direct_conv(
    images: Float[Array, "n h w c"],
    kernel: Float[Array, "k k c o"],
    *,
    padding: Padding | list[tuple[int, int]] = "SAME",
    stride: int = 1,
) -> Float[Array, "n new_h new_w o"]:
    """XLA's own convolution, in the images' precision."""
    return lax.conv_general_dilated(
        images,
        kernel.astype(images.dtype),
        (stride, stride),
        padding,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


def upsampled_conv(
    images: Float[Array, "n h w c"], kernel: Float[Array, "3 3 c o"]
) -> Float[Array, "n 2*h 2*w o"]:
    """Nearest-neighbour ×2, then a 3×3 "SAME" convolution, as four 2×2 ones on the small image."""
    height, width = images.shape[1:3]
    # [output parity, small tap, large tap]: which of the three taps land on the same small pixel.
    merge = np.array([[[1, 0, 0], [0, 1, 1]], [[1, 1, 0], [0, 0, 1]]], np.float32)
    merged = jnp.einsum("aiy,bjx,yxco->ijcabo", merge, merge, kernel, precision="highest")
    phases = direct_conv(images, merged.reshape(2, 2, kernel.shape[2], -1), padding=[(1, 1)] * 2)
    phases = rearrange(phases, "n h w (a b o) -> a b n h w o", a=2, b=2)
    aligned = [phases[a, b, :, a : a + height, b : b + width] for a, b in np.ndindex(2, 2)]
    return rearrange(aligned, "(a b) n h w o -> n (h a) (w b) o", a=2)
