"""Winograd's F(4×4, 3×3) (Lavin and Gray 2016): 3×3 convolution with a quarter of the products."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import lax
from jaxtyping import Array, Float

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
    """A "SAME" convolution in float32, for wide layers on a CPU. Gradients go the plain way."""
    count, height, width, channels = images.shape
    span = 4 * dilation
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
    pixels = padded.reshape(-1, channels)
    tiles = pixels.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
    planes = _product(_INPUT, tiles.reshape(36, -1)).reshape(36, -1, channels)

    def mix(plane: tuple[Array, Array]) -> Array:
        # One of the kernel's planes at a time, which then stays in cache.
        values, weights = plane
        return _product(values, sum(weights[3 * i + j] * kernel[i, j] for i, j in np.ndindex(3, 3)))

    mixed = _product(_OUTPUT, lax.map(mix, (planes, _KERNEL)).reshape(36, -1))
    mixed = mixed.reshape(4, 4, count, rows, dilation, columns, dilation, -1)
    return rearrange(mixed, "y x n r a k b o -> n (r y a) (k x b) o")[:, :height, :width]


@winograd_conv.defjvp
def _tangent(
    dilation: int, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    plain = direct_conv if dilation == 1 else partial(dilated_conv, dilation=dilation)
    return jax.jvp(plain, primals, tangents)
