"""Maps of a video, one after another."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Num

from jaxsal.image import resize, to_float
from jaxsal.image.checks import checked_maps, checked_pixels

_THUMBNAIL, _LEVELS = (18, 32), 5


def is_cut(
    before: Num[ArrayLike, "*batch h w 3"], after: Num[ArrayLike, "*batch h w 3"]
) -> Bool[Array, "*batch"]:
    """Whether two frames show different shots: their colours or their layouts differ widely.

    Args:
        before: RGB, [..., height, width, 3]: uint8, uint16, or floats in [0, 1]. Other values are
            refused, or give False if they are traced.
        after: the next frame, likewise. Its size may differ.

    Returns:
        Booleans, [...].
    """
    return _is_cut(checked_pixels(before), checked_pixels(after))


@jax.jit
def smooth(
    smoothed: Float[ArrayLike, "*batch h w"],
    new: Float[ArrayLike, "*batch h w"],
    elapsed: ArrayLike,
    time_constant: ArrayLike,
    cut: ArrayLike = False,
) -> Float[Array, "*batch h w"]:
    """The next value of an exponential average over time, which starts again at a cut.

    Args:
        smoothed: the average so far, [..., height, width].
        new: the latest maps, of the same size.
        elapsed: seconds since the last update: a number, or one per example.
        time_constant: seconds in which the old average's weight falls to 1/e; 0 keeps none of it.
        cut: whether a new shot starts here: a boolean, or one per example.

    Returns:
        The new average, [..., height, width]. A NaN or infinite pixel is NaN until a cut.
    """
    smoothed, new = checked_maps(smoothed, new)
    dtype = jnp.result_type(smoothed, new, jnp.float32)
    smoothed, new = smoothed.astype(dtype), new.astype(dtype)
    elapsed, time_constant, cut = (
        # One value an example gets the maps' two axes.
        x[..., None, None] if x.ndim <= max(smoothed.ndim, new.ndim) - 2 else x
        for x in map(jnp.asarray, (elapsed, time_constant, cut))
    )
    kept = jnp.exp(-elapsed / jnp.maximum(time_constant, 1e-9))
    # In this form, an unchanged map stays bit for bit the same.
    result = jnp.where(cut, new, kept * (smoothed - new) + new)
    return jnp.where(jnp.isinf(result), jnp.nan, result)


@jax.jit
@partial(jnp.vectorize, signature="(h,w,c),(y,x,c)->()")
def _is_cut(before: Array, after: Array) -> Array:
    first, second = (
        resize(to_float(frame), _THUMBNAIL, method="area") for frame in (before, after)
    )
    recoloured = jnp.abs(_colours(first) - _colours(second)).sum() / 2
    change = jnp.abs(first - second).mean()
    return ((recoloured > 0.3) | (change > 0.15)) & ~jnp.isnan(change)


def _colours(image: Array) -> Array:
    """A histogram with soft bins, so that a slight fade moves it only slightly."""
    near = 1 - jnp.abs(image.reshape(-1, 3, 1) * (_LEVELS - 1) - jnp.arange(_LEVELS))
    return jnp.einsum("nr,ng,nb->rgb", *jnp.unstack(near.clip(0), axis=1)) / len(near)
