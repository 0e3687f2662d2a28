"""Maps of a video, one after another."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Num

from jaxsal.image import resize, to_float

_THUMBNAIL, _LEVELS = (18, 32), 5


@jax.jit
def is_cut(before: Num[ArrayLike, "h w 3"], after: Num[ArrayLike, "h w 3"]) -> Bool[Array, ""]:
    """Whether two RGB frames show different shots: other colours, or wholly another layout."""
    first, second = (
        resize(to_float(frame), _THUMBNAIL, method="area") for frame in (before, after)
    )
    recoloured = jnp.abs(_colours(first) - _colours(second)).sum() / 2
    return (recoloured > 0.3) | (jnp.abs(first - second).mean() > 0.15)


@jax.jit
def smooth(
    smoothed: Float[ArrayLike, "*batch h w"],
    new: Float[ArrayLike, "*batch h w"],
    elapsed: ArrayLike,
    time_constant: ArrayLike,
    cut: ArrayLike = False,
) -> Float[Array, "*batch h w"]:
    """The next value of an exponential average over time, which starts again at a cut."""
    kept = jnp.where(cut, 0, jnp.exp(-jnp.asarray(elapsed) / jnp.maximum(time_constant, 1e-9)))
    # In this form, an unchanged map stays bit for bit the same.
    return kept * (jnp.asarray(smoothed) - new) + new


def _colours(image: Array) -> Array:
    """A histogram with soft bins, so that a slight fade moves it only slightly."""
    near = 1 - jnp.abs(image.reshape(-1, 3, 1) * (_LEVELS - 1) - jnp.arange(_LEVELS))
    return jnp.einsum("nr,ng,nb->rgb", *jnp.unstack(near.clip(0), axis=1)) / len(near)
