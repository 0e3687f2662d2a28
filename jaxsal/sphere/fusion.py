"""The five rotated cubes of Djemai et al. (2020), and the fixed ways to fuse their maps."""

from functools import reduce
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Num

from jaxsal.errors import require
from jaxsal.image.checks import checked_maps
from jaxsal.image.scaling import safe_divide
from jaxsal.image.windows import border_window
from jaxsal.sphere.area import to_density
from jaxsal.sphere.coordinates import Shape
from jaxsal.sphere.cube import cube_to_erp, erp_to_cube, unturn_cube
from jaxsal.sphere.sampling import as_image, cast, shrink

Stacking = Literal["stacked", "aligned"]
Fusion = Literal["average", "weighted", "maximum"]

TURNS = ((0, 0), (20, 20), (-20, 20), (20, -20), (-20, -20))  # (yaw, pitch)
FUSIONS: tuple[Fusion, ...] = ("average", "weighted", "maximum")


def turned_cubes(erp: Num[Array, "*batch h w c"], size: int) -> Num[Array, "*batch 5 6 s s c"]:
    """Project onto five cubes, rotated by the (yaw, pitch) pairs in `TURNS`.

    Args:
        erp: equirectangular images, [..., height, width, channels].
        size: a face's side in pixels.

    Returns:
        [..., 5, 6, size, size, channels], in the input's type.
    """
    erp = as_image(erp)
    source = shrink(erp, (2 * size, 4 * size), columns="wrap")
    cubes = [erp_to_cube(source, size, yaw=yaw, pitch=pitch) for yaw, pitch in TURNS]
    return cast(jnp.stack(cubes, axis=-5), erp.dtype)


@jax.jit
def remove_centre_prior(maps: Float[Array, "*batch 5 6 s s"]) -> Float[Array, "*batch 5 6 s s"]:
    """Divide out what a flat model draws on every face, and scale the sphere's maximum to 1.

    The prior is the mean of the 30 maps under the symmetries of a square. Left in, it would put
    a blob on the centre of each face.

    Args:
        maps: a non-negative map for each face of `turned_cubes`, [..., 5, 6, size, size].

    Returns:
        Maps of the same shape, in [0, 1].
    """
    maps = _checked_faces(maps)
    prior = maps.mean((-4, -3), keepdims=True)
    prior = (prior + prior[..., ::-1, :]) / 2
    prior = (prior + prior[..., ::-1]) / 2
    prior = (prior + prior.swapaxes(-2, -1)) / 2
    # Where the model says next to nothing on any face, the ratio tends to 1, not to noise.
    floor = 0.02 * prior.max((-2, -1), keepdims=True)
    ratio = safe_divide(maps + floor, prior + floor)
    return safe_divide(ratio, ratio.max((-4, -3, -2, -1), keepdims=True))


def stack_cubes(
    maps: Float[Array, "*batch 5 6 s s"], stacking: Stacking
) -> Float[Array, "*batch 6 s s 5"]:
    """The fusion CNN's input: each cube's maps as a channel.

    Args:
        maps: a map for each face of `turned_cubes`, [..., 5, 6, size, size].
        stacking: "stacked", the published way, whose channels look 20° apart; or "aligned", which
            first resamples every cube onto the unrotated one.

    Returns:
        [..., 6, size, size, 5].
    """
    require(stacking in ("stacked", "aligned"), f"no such stacking: {stacking!r}")
    maps = _checked_faces(maps)
    if stacking == "stacked":
        return jnp.moveaxis(maps, -4, -1)
    cubes = zip(jnp.unstack(maps[..., None], axis=-5), TURNS, strict=True)
    return jnp.concatenate([unturn_cube(c, yaw=yaw, pitch=pitch) for c, (yaw, pitch) in cubes], -1)


def fuse_cubes(
    maps: Float[Array, "*batch 5 6 s s"], shape: Shape, fusion: Fusion
) -> Float[Array, "*batch h w"]:
    """Project the five cubes' maps back onto the sphere, and combine them.

    Args:
        maps: a map for each face of `turned_cubes`, [..., 5, 6, size, size].
        shape: the equirectangular (height, width).
        fusion: "average", "maximum", or "weighted", whose weights fall as a cosine from a face's
            centre to its border.

    Returns:
        [..., *shape], in the maps' range.
    """
    require(fusion in FUSIONS, f"no such fusion: {fusion!r}")
    maps = _checked_faces(maps)
    if fusion == "average":
        return _to_spheres(maps, shape).mean(-3)
    if fusion == "maximum":
        # Pair by pair, because on a CPU XLA's `max` skips NaN at some sizes.
        return reduce(jnp.maximum, jnp.unstack(_to_spheres(maps, shape), axis=-3))
    weights = jnp.broadcast_to(border_window(*maps.shape[-2:]), maps.shape[-4:])
    return _to_spheres(maps * weights, shape).sum(-3) / _to_spheres(weights, shape).sum(-3)


def equator_bias(truths: Float[ArrayLike, "n h w"]) -> Float[Array, "h w"]:
    """The mean of ground-truth maps, each scaled to the same mass first.

    Args:
        truths: non-negative equirectangular maps, [n, height, width].

    Returns:
        Density per steradian, [height, width].
    """
    densities = to_density(truths)
    require(densities.ndim >= 3, f"expected maps [n, height, width], not {list(densities.shape)}")
    return densities.mean(0)


@jax.jit
def close_seam(density: Float[Array, "*batch h w"]) -> Float[Array, "*batch h w"]:
    """Spread any step between the right and left edges over 22.5° to each side.

    Maps that were blurred as flat images have such a step, and so has their mean.
    """
    slopes = jnp.diff(jnp.roll(density, 2, axis=-1)[..., :4])
    step = slopes[..., 1:2] - (slopes[..., :1] + slopes[..., 2:]) / 2
    fade = jnp.maximum(1 - 16 * jnp.arange(density.shape[-1]) / density.shape[-1], 0)
    return jnp.maximum(density + step / 2 * (fade[::-1] - fade), density / 2)


def _checked_faces(maps: ArrayLike) -> Array:
    (faces,) = checked_maps(maps)
    require(
        faces.shape[-4:-1] == (len(TURNS), 6, faces.shape[-1]),
        f"expected maps of the rotated cubes, [..., 5, 6, size, size], not {list(faces.shape)}",
    )
    return faces


def _to_spheres(maps: Array, shape: Shape) -> Array:
    cubes = zip(jnp.unstack(maps[..., None], axis=-5), TURNS, strict=True)
    spheres = [cube_to_erp(cube, shape, yaw=yaw, pitch=pitch) for cube, (yaw, pitch) in cubes]
    return jnp.stack(spheres, axis=-4)[..., 0]
