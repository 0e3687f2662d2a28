"""Resizing and blurring of flat images."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Num

from jaxsal.errors import require
from jaxsal.image.checks import check_image, checked_maps, checked_sigma, is_known
from jaxsal.image.filters import (
    Edge,
    Method,
    apply_filters,
    gaussian_matrix,
    resize_matrix,
    traced_gaussian_matrix,
)

# In sigmas.
_REACH = 4


@partial(jax.jit, static_argnames=("shape", "method", "antialias"))
def resize(
    image: Num[Array, "*batch h w c"],
    shape: tuple[int, int],
    *,
    method: Method = "linear",
    antialias: bool = True,
) -> Float[Array, "*batch new_h new_w c"]:
    """Resize images, with pixel centres at half-integers.

    Args:
        image: [..., height, width, channels].
        shape: the new (height, width).
        method: "linear" (as Pillow), "cubic" (as MATLAB), or "bicubic" or "area" (as OpenCV). The
            cubic ones overshoot the input's range.
        antialias: whether to widen the filter when shrinking.

    Returns:
        [..., *shape, channels] in float32 or wider. Integers are not rescaled.

    >>> resize(jnp.arange(4.0).reshape(1, 4, 1), (1, 2), method="area").ravel().tolist()
    [0.5, 2.5]
    """
    check_image(image)
    require(len(shape) == 2 and min(shape) >= 1, f"shape must be (height, width), not {shape}")
    rows = resize_matrix(image.shape[-3], shape[0], method, antialias)
    columns = resize_matrix(image.shape[-2], shape[1], method, antialias)
    return apply_filters(image, rows, columns, axis=-3)


def resize_map(
    values: Num[Array, "*batch h w"], shape: tuple[int, int], *, method: Method = "linear"
) -> Float[Array, "*batch new_h new_w"]:
    """`resize` for maps, which have no channel axis.

    Args:
        values: maps, [..., height, width].
        shape: the new (height, width).
        method: as in `resize`.

    Returns:
        [..., *shape] in float32 or wider. Values are interpolated, so the sum is not kept.
    """
    return resize(checked_maps(values)[0][..., None], shape, method=method)[..., 0]


def blur(
    image: Num[Array, "*batch h w c"],
    sigma: float | Float[Array, ""],
    *,
    radius: int | None = None,
    edge: Edge = "mirror",
) -> Float[Array, "*batch h w c"]:
    """Gaussian blur.

    Args:
        image: [..., height, width, channels].
        sigma: the standard deviation in pixels, above 0. It may be traced; then one that is not
            above 0 gives NaN.
        radius: where the kernel ends, in pixels. The default is four sigmas; for a traced sigma, at
            most four times the longer side.
        edge: what lies outside: "mirror" (repeating the edge pixel), "reflect" (not repeating it),
            "replicate", "wrap", "zero", "extrapolate" (the edge's slope), or "drop" (nothing; the
            other taps are scaled up).

    Returns:
        The same shape, in float32 or wider.
    """
    check_image(image)
    require(radius is None or radius >= 0, f"radius must be 0 or more, not {radius}")
    return (_blur if is_known(sigma) else _traced_blur)(image, checked_sigma(sigma), radius, edge)


@partial(jax.jit, static_argnums=(2, 3))
def _traced_blur(image: Array, sigma: Array, radius: int | None, edge: Edge) -> Array:
    sizes = image.shape[-3:-1]
    most = _REACH * max(sizes) if radius is None else radius
    reach = jnp.ceil(_REACH * sigma) if radius is None else radius
    rows, columns = (traced_gaussian_matrix(size, sigma, reach, most, edge) for size in sizes)
    return apply_filters(image, rows, columns, axis=-3)


@partial(jax.jit, static_argnums=(1, 2, 3))
def _blur(image: Array, sigma: float, radius: int | None, edge: Edge) -> Array:
    reach = math.ceil(_REACH * sigma) if radius is None else radius
    rows, columns = (gaussian_matrix(size, sigma, reach, edge) for size in image.shape[-3:-1])
    return apply_filters(image, rows, columns, axis=-3)
