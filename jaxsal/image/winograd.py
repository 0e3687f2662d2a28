"""Winograd's F(4×4, 3×3) (Lavin and Gray 2016): 3×3 convolution with a quarter of the products."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import lax
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.hardware import on_cpu
from jaxsal.image.autodiff import varying_zero
from jaxsal.image.convolution import dilated_conv, direct_conv

# Evaluating polynomials at these points and at infinity turns a convolution into six products.
_POINTS = (0, 0.75, -0.75, 1.5, -1.5)
_product = partial(jnp.matmul, precision="highest")


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_KERNEL, _INPUT, _OUTPUT = (
    np.kron(matrix, matrix).astype(np.float32)
    for matrix in (_evaluation(3), np.linalg.inv(_evaluation(6)).T, _evaluation(4).T)
)


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def winograd_conv(
    images: Float[Array, "n h w c"], kernel: Float[Array, "3 3 c o"], dilation: int = 1
) -> Float[Array, "n h w o"]:
    """A 3×3 "SAME" convolution with a quarter of the products, for wide layers on a CPU.

    Under differentiation, the plain convolution runs instead.

    Args:
        images: floats, [n, height, width, in].
        kernel: [3, 3, in, out].
        dilation: the distance between the kernel's taps, in pixels.

    Returns:
        Float32 [n, height, width, out].
    """
    count, height, width, channels = images.shape
    require(kernel.shape[:3] == (3, 3, channels), "the kernel must be [3, 3, in, out]")
    span, features = 4 * dilation, kernel.shape[3]
    rows, columns = -(-height // span), -(-width // span)
    shape = count, span * rows + 2 * dilation, span * columns + 2 * dilation
    corner = 0, dilation, dilation, 0
    padded = lax.dynamic_update_slice(
        jnp.zeros((*shape, channels)), images.astype(jnp.float32), corner
    )

    # Along each axis: [place in a tile, tile, which of the interleaved images that dilation makes].
    y, x = (
        dilation * np.arange(6)[:, None, None] + span * np.arange(n)[:, None] + np.arange(dilation)
        for n in (rows, columns)
    )
    index = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)[:, y][..., x]
    index = rearrange(index, "n y r a x k b -> (y x n r a k b)")
    tiles = _take(padded.reshape(-1, channels), index)
    planes = _product(_INPUT, tiles.reshape(36, -1)).reshape(6, 6, -1, channels)

    def mix(row: Array, mixed: Array) -> Array:
        # Six of the kernel's planes at a time, which then stay in cache.
        weights = _product(jnp.asarray(_KERNEL).reshape(6, 6, 9)[row], kernel.reshape(9, -1))
        own = (mixed if features == channels else planes)[row]
        return mixed.at[row].set(_product(own, weights.reshape(6, channels, features)))

    start = planes if features == channels else jnp.zeros((*planes.shape[:3], features))
    mixed = lax.fori_loop(0, 6, mix, start + varying_zero(planes, kernel))
    mixed = _product(_OUTPUT, mixed.reshape(36, -1))
    places = np.arange(mixed.size // features, dtype=np.int32)
    places = places.reshape(4, 4, count, rows, dilation, columns, dilation)
    places = rearrange(places, "y x n r a k b -> n (r y a) (k x b)")[:, :height, :width]
    # A gather, because XLA fuses a transpose into what follows, and then cannot vectorise it.
    return _take(mixed.reshape(-1, features), places)


def suits_winograd(images: Array, kernel: Array, upsample: bool = False) -> bool:
    """Its transforms pay only with many channels, and enough pixels to share the kernel's."""
    size, _, channels, features = kernel.shape
    is_wide = size == 3 and min(2 * channels, features) >= 256
    pixels = images.size // channels * (4 if upsample else 1)
    return is_wide and pixels >= 400 and images.dtype == jnp.float32 and on_cpu()


def _take(pixels: Array, index: np.ndarray) -> Array:
    return pixels.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


@winograd_conv.defjvp
def _tangent(
    dilation: int, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    plain = direct_conv if dilation == 1 else partial(dilated_conv, dilation=dilation)
    return jax.jvp(plain, primals, tangents)
