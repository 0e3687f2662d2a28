"""Padding of equirectangular images, for convolutions that see no seam."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Num

from jaxsal.errors import require
from jaxsal.sphere.lookups import Sampling, is_nearest
from jaxsal.sphere.sampling import as_image, cast


def pad_erp(
    erp: Num[ArrayLike, "*batch h w c"],
    width: int | tuple[int, int],
    *,
    method: Sampling = "linear",
) -> Num[Array, "*batch padded_h padded_w c"]:
    """Extend an equirectangular image: longitude wraps, and rows continue over each pole.

    Args:
        erp: equirectangular images, [..., height, width, channels].
        width: pixels to add on every side, or (rows, columns). Rows are at most the height.
        method: matters only with an odd number of columns, where half a turn falls between two
            pixels: "linear" averages them, and "nearest", for labels, takes one.

    Returns:
        The images with that many more pixels on every side, in the input's type.

    >>> pad_erp(jnp.arange(8).reshape(2, 4, 1), 1)[:2, :, 0].tolist()
    [[1, 2, 3, 0, 1, 2], [3, 0, 1, 2, 3, 0]]
    """
    erp = as_image(erp)
    rows, columns = width if isinstance(width, tuple | list) else (width, width)
    require(
        0 <= rows <= erp.shape[-3] and columns >= 0,
        f"width must be 0 or more, and add at most the image's {erp.shape[-3]} rows, not {width}",
    )
    return _pad(erp, rows, columns, is_nearest(method))


@partial(jax.jit, static_argnums=(1, 2, 3))
def _pad(erp: Array, rows: int, columns: int, nearest: bool) -> Array:
    height, width = erp.shape[-3:-1]

    def beyond(strip: Array) -> Array:
        """Past a pole lie the same rows in reverse order, half a turn away."""
        turned = jnp.roll(jnp.flip(strip, -3), width // 2, -2)
        if nearest or width % 2 == 0:
            return turned
        exact = turned.astype(jnp.result_type(erp, jnp.float32))
        return cast((exact + jnp.roll(exact, 1, -2)) / 2, erp.dtype)

    top, bottom = beyond(erp[..., :rows, :, :]), beyond(erp[..., height - rows :, :, :])
    margins = [(0, 0)] * (erp.ndim - 2) + [(columns, columns), (0, 0)]
    return jnp.pad(jnp.concatenate([top, erp, bottom], -3), margins, "wrap")
