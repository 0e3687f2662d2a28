"""How much of the sphere each pixel covers. A sphere map holds density per steradian."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from scipy.sparse import csr_array

from jaxsal.image.checks import checked_maps
from jaxsal.image.filters import resize_matrix
from jaxsal.image.scaling import PIXELS, safe_divide
from jaxsal.sphere.coordinates import Shape


def area_weights(shape: Shape) -> Float[Array, "h 1"]:
    """The solid angle of a pixel in each row of an equirectangular image.

    Args:
        shape: the equirectangular (height, width).

    Returns:
        [height, 1], in steradians. Over all pixels they sum to 4π.

    >>> round(float(area_weights((4, 8))[0, 0] / (4 * np.pi)), 6)
    0.018306
    """
    return jnp.asarray(row_areas(shape)[:, None].astype(np.float32))


def row_areas(shape: Shape) -> np.ndarray:
    """`area_weights` as NumPy float64 [height], so that a new size compiles nothing."""
    return -np.diff(np.cos(np.linspace(0, np.pi, shape[0] + 1))) * (2 * np.pi / shape[1])


def band_matrix(height: int, count: int) -> csr_array:
    """[count, height]: the solid angle, over 2π, that each of `count` bands shares with a row."""
    bands, rows = (-np.cos(np.linspace(0, np.pi, n + 1)) for n in (count, height))
    i, j = resize_matrix(height, count, "area").nonzero()
    shared = np.minimum(bands[i + 1], rows[j + 1]) - np.maximum(bands[i], rows[j])
    return csr_array((shared, (i, j)), (count, height))


def cube_area_weights(size: int) -> Float[Array, "size size"]:
    """The solid angle of each pixel of a cube face.

    Args:
        size: a face's side in pixels.

    Returns:
        [size, size], in steradians. Six faces sum to 4π.
    """
    y, x = np.meshgrid(*[np.linspace(-1, 1, size + 1)] * 2, sparse=True)
    from_centre = np.arctan2(x * y, np.sqrt(1 + x * x + y * y))
    return jnp.asarray(np.diff(np.diff(from_centre, axis=0), axis=1), jnp.float32)


def to_density(values: Float[ArrayLike, "*batch h w"]) -> Float[Array, "*batch h w"]:
    """Scale each equirectangular map so that it integrates to 1 over the sphere.

    Args:
        values: non-negative maps, [..., height, width].

    Returns:
        Density per steradian, of the same shape. A map of zeros stays 0.
    """
    (values,) = checked_maps(values)
    mass = values * area_weights((values.shape[-2], values.shape[-1]))
    return safe_divide(values, mass.sum(PIXELS, keepdims=True))
