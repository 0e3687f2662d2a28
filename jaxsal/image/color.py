"""Colour conversions."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Num, UInt8

from jaxsal.errors import require

_SRGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)


def to_float(image: Num[ArrayLike, "*batch h w 3"]) -> Float[Array, "*batch h w 3"]:
    """RGB as float32 in [0, 1]. Values are not checked.

    Args:
        image: [..., height, width, 3]. Unsigned integers are divided by their type's maximum; other
            types are only converted.

    Returns:
        Float32 of the same shape.
    """
    image = jnp.asarray(image)
    require(
        image.ndim >= 3 and image.shape[-1] == 3,
        f"expected RGB of shape [..., height, width, 3], not {list(image.shape)}",
    )
    if jnp.issubdtype(image.dtype, jnp.unsignedinteger):
        return image.astype(jnp.float32) / float(jnp.iinfo(image.dtype).max)
    return image.astype(jnp.float32)


def luminance(image: Float[Array, "*batch h w 3"]) -> Float[Array, "*batch h w 1"]:
    """Grey level by ITU-R BT.601.

    Args:
        image: RGB, [..., height, width, 3], in any range.

    Returns:
        [..., height, width, 1], in the image's range.
    """
    require(image.shape[-1:] == (3,), f"expected RGB of shape [..., 3], not {list(image.shape)}")
    return 0.299 * image[..., :1] + 0.587 * image[..., 1:2] + 0.114 * image[..., 2:]


def rgb_to_lab(image: UInt8[Array, "*batch 3"]) -> Float[Array, "*batch 3"]:
    """8-bit sRGB to CIELab under D65.

    Args:
        image: integers from 0 to 255, [..., 3].

    Returns:
        Float32 [..., 3]: L from 0 to 100, then a and b, within about ±110.
    """
    require(
        image.shape[-1:] == (3,) and jnp.issubdtype(image.dtype, jnp.integer),
        f"expected 8-bit RGB of shape [..., 3], not {image.dtype} {list(image.shape)}",
    )
    level = np.arange(256) / 255
    linear = np.where(level > 0.04045, ((level + 0.055) / 1.055) ** 2.4, level / 12.92)
    rgb = jnp.asarray(linear, jnp.float32)[jnp.moveaxis(image, -1, 0)]
    relative = _SRGB_TO_XYZ / _SRGB_TO_XYZ.sum(axis=1, keepdims=True)
    xyz = jnp.tensordot(relative.astype(np.float32), rgb, 1, precision="highest")
    # exp and log are vectorised on a CPU; cbrt is not.
    x, y, z = jnp.where(xyz > 0.008856, jnp.exp(jnp.log(xyz) / 3), 7.787 * xyz + 16 / 116)
    return jnp.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)
