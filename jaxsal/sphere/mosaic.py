"""Overlapping views that cover the sphere, and the seamless blend of a flat model's scores."""

from functools import partial

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Num

from jaxsal.errors import require
from jaxsal.image.checks import checked_maps
from jaxsal.image.windows import blended
from jaxsal.sphere.coordinates import Shape
from jaxsal.sphere.sampling import as_image, cast, shrink
from jaxsal.sphere.views import erp_to_view, view_to_erp

FOV = 90
# (yaw, pitch): eight on the equator, where people look, and four toward each pole.
VIEWS = (
    *((yaw, 0) for yaw in range(-180, 180, 45)),
    *((yaw, 55) for yaw in range(-180, 180, 90)),
    *((yaw, -55) for yaw in range(-135, 180, 90)),
)


def split_views(erp: Num[ArrayLike, "*batch h w c"], size: int) -> Num[Array, "*batch 16 s s c"]:
    """Sixteen overlapping 90° views, at the (yaw, pitch) pairs in `VIEWS`.

    Args:
        erp: equirectangular images, [..., height, width, channels].
        size: a view's side in pixels.

    Returns:
        [..., 16, size, size, channels], in the input's type.
    """
    erp = as_image(erp)
    source = shrink(erp, (2 * size, 4 * size), columns="wrap")
    views = [erp_to_view(source, (size, size), fov=FOV, yaw=y, pitch=p) for y, p in VIEWS]
    return cast(jnp.stack(views, axis=-4), erp.dtype)


def blend_views(maps: Float[Array, "*batch 16 s s"], shape: Shape) -> Float[Array, "*batch h w"]:
    """Put maps of `split_views` back on the sphere, with weights that fall to 0 at each border.

    Args:
        maps: a map for each view, [..., 16, size, size].
        shape: the equirectangular (height, width).

    Returns:
        [..., *shape]: at each pixel, a weighted mean of the views that see it.

    >>> blend_views(jnp.full((16, 8, 8), 2.0), (3, 6)).round(4).min().item()
    2.0
    """
    (maps,) = checked_maps(maps)
    require(
        maps.shape[-3:-2] == (len(VIEWS),),
        f"expected maps of the views, [..., {len(VIEWS)}, size, size], not {list(maps.shape)}",
    )

    def added(views: Array) -> Array:
        first, *rest = (
            view_to_erp(view, shape, fov=FOV, yaw=yaw, pitch=pitch, antialias=False)
            for view, (yaw, pitch) in zip(jnp.unstack(views, axis=-4), VIEWS, strict=True)
        )
        return sum(rest, first)

    return blended(jnp.asarray(maps), added)


def anchor_turn(erp: Num[ArrayLike, "*batch h w c"]) -> Float[Array, "*batch"]:
    """The circular mean of a panorama's brightness, as a fraction of its width in ±1/2.

    It turns with the panorama, so views laid out from it do not depend on where the seam is.

    >>> anchor_turn(jnp.eye(8)[None, 2, :, None]).round(4).item()
    0.25
    """
    columns = jnp.asarray(erp).sum((-3, -1), jnp.float32)
    columns -= columns.mean(-1, keepdims=True)
    angles = jnp.linspace(0, 2 * jnp.pi, columns.shape[-1], endpoint=False)
    across, along = ((columns * wave(angles)).sum(-1) for wave in (jnp.sin, jnp.cos))
    return jnp.arctan2(across, along) / (2 * jnp.pi)


@partial(jnp.vectorize, signature="(h,w,c),()->(h,w,c)")
def roll_erp(erp: Num[Array, "*batch h w c"], turn: Float[Array, "*batch"]) -> Array:
    """Move each panorama right by its own fraction of the width, in whole pixels."""
    return jnp.roll(erp, jnp.rint(turn * erp.shape[1]).astype(int), axis=1)
