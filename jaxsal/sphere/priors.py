"""Where people look in a panorama, whatever it shows."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsal.sphere.area import to_density
from jaxsal.sphere.coordinates import Shape


def row_latitudes(height: int) -> Float[Array, "h 1"]:
    """The latitude of each row of an equirectangular image.

    Args:
        height: the number of rows.

    Returns:
        [height, 1], in degrees, from north to south.
    """
    return 90 - (jnp.arange(height)[:, None] + 0.5) * (180 / height)


def latitude_prior(
    shape: Shape, *, scale: float = 25, power: float = 1, floor: float = 0, centre: float = 0
) -> Float[Array, "h w"]:
    """The density in proportion to `floor` + exp(−|(latitude − `centre`) / `scale`|^`power`).

    Args:
        shape: the equirectangular (height, width).
        scale: how many degrees from its peak the exponential has fallen to 1/e.
        power: above 0; 1 is a Laplacian and 2 a Gaussian.
        floor: a constant, 0 or more, beside the exponential's peak of 1.
        centre: the latitude of that peak, in degrees.

    Returns:
        Density per steradian, [height, width].
    """
    falling = floor + jnp.exp(-(jnp.abs((row_latitudes(shape[0]) - centre) / scale) ** power))
    return to_density(jnp.broadcast_to(falling, shape))
