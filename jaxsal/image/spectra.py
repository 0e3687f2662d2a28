"""Exact convolution of small square tiles in the Fourier domain, as real matrix products.

A tile is transformed along each axis by cosines and sines. Half-integer frequencies are used, so
that none is real-valued and all take one path. The four products (cos·cos, cos·sin, sin·cos,
sin·sin) hold two complex coefficients, at (fy, fx) and (fy, −fx), and Gauss's trick multiplies
each by the kernel's with three real products in place of four: six planes in all.
"""

import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import lax
from jaxtyping import Array, Float

# [coefficient, real or imaginary part, product]
_COMPLEX = np.array([[[1, 0, 0, -1], [0, 1, 1, 0]], [[1, 0, 0, 1], [0, -1, 1, 0]]])
_TILE_PLANES = (np.array([[1, 1], [1, 0], [0, 1]]) @ _COMPLEX).reshape(6, 4)
_KERNEL_PLANES = (np.array([[1, 0], [-1, -1], [1, -1]]) @ _COMPLEX).reshape(6, 4)
_PRODUCTS = (np.array([[1, 1], [0, 1], [-1, 0]]) @ _COMPLEX / 2).reshape(6, 2, 2)


def kernel_spectrum(kernel: Float[Array, "k k c o"], side: int) -> list[Float[Array, "f c o"]]:
    """The kernel's six planes, for tiles of `side` pixels."""
    size, _, channels, features = kernel.shape
    waves = _waves(side, size).reshape(2, side // 2, size)
    products = np.einsum("aiy,bjx->abijyx", waves, waves).reshape(4, -1, size * size)
    planes = np.tensordot(_KERNEL_PLANES, products, 1).astype(np.float32)
    taps = kernel.reshape(size * size, -1)
    return [_product(plane, taps).reshape(-1, channels, features) for plane in planes]


def convolve_tiles(
    tiles: Float[Array, "side side n c"], spectrum: list[Float[Array, "f c o"]], valid: int
) -> Float[Array, "valid valid n o"]:
    """Cross-correlate each tile with the kernel, keeping the `valid` rows and columns."""
    side, _, count, channels = tiles.shape
    half = side // 2
    products = _transform(tiles.reshape(side, side, -1), _waves(side, side))
    products = products.reshape(2, half, 2, half, -1)
    parts = [products[a, :, b] for a, b in np.ndindex(2, 2)]

    result = jnp.zeros(())
    for signs, kernel_plane, shares in zip(_TILE_PLANES, spectrum, _PRODUCTS, strict=True):
        plane = sum(int(sign) * part for sign, part in zip(signs, parts, strict=True) if sign)
        mixed = _product(jnp.reshape(plane, (-1, count, channels)), kernel_plane)
        result += shares.reshape(2, 1, 2, 1, 1).astype(np.float32) * mixed.reshape(half, 1, half, -1)

    inverse = _waves(side, valid).T * np.float32(2 / side)
    pixels = _transform(result.reshape(side, side, -1), inverse)
    return rearrange(pixels, "y x (n o) -> y x n o", n=count)


def _waves(side: int, length: int) -> np.ndarray:
    phase = np.outer(np.arange(side // 2) + 0.5, np.arange(length)) * (2 * np.pi / side)
    return np.vstack([np.cos(phase), np.sin(phase)]).astype(np.float32)


def _transform(tiles: Array, matrix: np.ndarray) -> Array:
    """Apply `matrix` to both leading axes, without moving the last."""
    new_side, side = matrix.shape
    rows = _product(matrix, tiles.reshape(side, -1)).reshape(new_side, side, -1)
    return _product(jnp.broadcast_to(matrix, (new_side, new_side, side)), rows)


def _product(left: Array | np.ndarray, right: Array) -> Array:
    return lax.batch_matmul(jnp.asarray(left), right, precision=lax.Precision.HIGHEST)
