"""How much of the sphere each pixel covers. A sphere map holds density per steradian."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxsal.image.scaling import PIXELS, safe_divide
from jaxsal.sphere.coordinates import Shape


def area_weights(shape: Shape) -> Float[Array, "h 1"]:
    """The solid angle of a pixel in each row of an equirectangular image; all sum to 4π.

    >>> round(float(area_weights((4, 8))[0, 0] / (4 * np.pi)), 6)
    0.018306
    """
    height, width = shape
    bands = -np.diff(np.cos(np.linspace(0, np.pi, height + 1)))
    return jnp.asarray(bands[:, None] * (2 * np.pi / width), jnp.float32)


def cube_area_weights(size: int) -> Float[Array, "size size"]:
    """The solid angle of each pixel of a cube face; six faces sum to 4π."""
    y, x = np.meshgrid(*[np.linspace(-1, 1, size + 1)] * 2, sparse=True)
    from_centre = np.arctan2(x * y, np.sqrt(1 + x * x + y * y))
    return jnp.asarray(np.diff(np.diff(from_centre, axis=0), axis=1), jnp.float32)


def to_density(values: Float[ArrayLike, "*batch h w"]) -> Float[Array, "*batch h w"]:
    """Scale each equirectangular map so that it integrates to 1 over the sphere."""
    values = jnp.asarray(values)
    mass = values * area_weights((values.shape[-2], values.shape[-1]))
    return safe_divide(values, mass.sum(PIXELS, keepdims=True))
