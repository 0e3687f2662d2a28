"""Exact convolution of small square tiles in the Fourier domain, as real matrix products.

A tile is transformed along each axis by cosines and sines. Half-integer frequencies are used, so
that none is real-valued and all take one path. The four products (cos·cos, cos·sin, sin·cos,
sin·sin) hold two complex coefficients, at (fy, fx) and (fy, −fx), and Gauss's trick multiplies
each by the kernel's with three real products in place of four: six planes in all.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

# Six planes of [frequencies, tiles, channels], or for a kernel [frequencies, in, out].
Spectrum = list[Array]

# [coefficient, real or imaginary part, product]
_COMPLEX = np.array([[[1, 0, 0, -1], [0, 1, 1, 0]], [[1, 0, 0, 1], [0, -1, 1, 0]]])
# [plane, product]
_INPUT_PLANES = (np.array([[1, 1], [1, 0], [0, 1]]) @ _COMPLEX).reshape(6, 4)
_KERNEL_PLANES = (np.array([[1, 0], [-1, -1], [1, -1]]) @ _COMPLEX).reshape(6, 4)
_OUTPUT_PLANES = (np.array([[1, 1], [0, 1], [-1, 0]]) @ _COMPLEX).reshape(6, 4)


def kernel_spectrum(kernel: Float[Array, "k k c o"], side: int) -> Spectrum:
    """The kernel's planes for tiles of `side` pixels."""
    size, _, channels, features = kernel.shape
    waves = _waves(side, size).reshape(2, -1, size)
    taps = kernel.reshape(size * size, -1)
    products = np.einsum("aiy,bjx->abijyx", waves, waves).reshape(4, -1, size * size)
    planes = np.tensordot(_KERNEL_PLANES * (2 / side**2), products, 1)
    return [product(plane, taps).reshape(-1, channels, features) for plane in planes]


def input_spectrum(tiles: Float[Array, "side side n c"]) -> Spectrum:
    return _spectrum(tiles, len(tiles), _INPUT_PLANES)


def output_tiles(spectrum: Spectrum, side: int, size: int) -> Float[Array, "size size n o"]:
    """From input planes times kernel planes, the first `size` rows and columns of the result."""
    _, count, channels = spectrum[0].shape
    signs = _OUTPUT_PLANES.reshape(6, 2, 1, 2, 1, 1).astype(np.float32)
    planes = (plane.reshape(side // 2, 1, side // 2, -1) for plane in spectrum)
    products = sum(sign * plane for sign, plane in zip(signs, planes, strict=True))
    inverse = _waves(side, size).T
    rows = _along_columns(inverse, jnp.reshape(products, (side, side, -1)))
    return product(inverse, rows.reshape(side, -1)).reshape(size, size, count, channels)


def output_spectrum(tiles: Float[Array, "size size n o"], side: int) -> Spectrum:
    """The transpose of `output_tiles`."""
    return _spectrum(tiles, side, _OUTPUT_PLANES)


def product(left: Array | np.ndarray, right: Array) -> Array:
    """A matrix product, batched or not, in full float32 on any device."""
    return lax.batch_matmul(jnp.asarray(left, jnp.float32), right, precision=lax.Precision.HIGHEST)


def _spectrum(tiles: Array, side: int, planes: np.ndarray) -> Spectrum:
    size, _, count, channels = tiles.shape
    waves = _waves(side, size)
    rows = product(waves, tiles.reshape(size, -1)).reshape(side, size, -1)
    products = _along_columns(waves, rows).reshape(2, side // 2, 2, side // 2, -1)
    parts = [products[a, :, b] for a, b in np.ndindex(2, 2)]
    sums = (sum(int(s) * p for s, p in zip(signs, parts, strict=True) if s) for signs in planes)
    return [jnp.reshape(plane, (-1, count, channels)) for plane in sums]


def _waves(side: int, length: int) -> np.ndarray:
    """[side, length]: the cosines, then the sines."""
    phase = np.outer(np.arange(side // 2) + 0.5, np.arange(length)) * (2 * np.pi / side)
    return np.vstack([np.cos(phase), np.sin(phase)])


def _along_columns(matrix: np.ndarray, rows: Array) -> Array:
    return product(jnp.broadcast_to(matrix, (len(rows), *matrix.shape)), rows)
