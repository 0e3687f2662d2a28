"""The camera's own motion between two frames, so that what else moves can be told from it."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxsal.image import resize_map
from jaxsal.sphere.coordinates import Shape

_WIDTHS, _SPHERE_WIDTHS, _STEPS = (16, 32, 64, 128), (32, 64, 128, 256), 4
_LEAST_TEXTURE = 0.15  # Of the picture.


@partial(jax.jit, static_argnames="on_sphere")
def camera_motion(
    before: Float[Array, "h w"], after: Float[Array, "h w"], *, on_sphere: bool = False
) -> Float[Array, " k"]:
    """The motion that most of a grey picture shares, by robust Gauss–Newton on a pyramid.

    Args:
        before: a grey frame in [0, 1], [height, width].
        after: a later one, of the same size, in which the picture has moved by up to about an
            eighth of its width.
        on_sphere: whether they are equirectangular.

    Returns:
        What `follow_camera` takes: six numbers for an affine motion, or three for a small rotation
        of the sphere. They are 0 where no motion fits better than none, or the picture is nearly
        all plain.
    """
    motion = jnp.zeros(3 if on_sphere else 6)
    for width in _SPHERE_WIDTHS if on_sphere else _WIDTHS:
        shape = min(max(round(width * after.shape[0] / after.shape[1]), 4), 2 * width), width
        first, second = (resize_map(frame, shape, method="area") for frame in (before, after))
        motion = _refined(motion, first, second, on_sphere)
    moved = follow_camera(first, motion, on_sphere=on_sphere)
    moving, still = (jnp.sqrt(jnp.abs(second - x) + 1e-3) for x in (moved, first))
    is_better = jnp.nanmean(moving) < jnp.nanmean(still + 0 * moving)
    # On a plain ground, some shear would explain whatever the subject does.
    has_ground = (jnp.abs(jnp.array(jnp.gradient(second))).sum(0) > 0.005).mean() > _LEAST_TEXTURE
    return jnp.where(is_better & has_ground & (jnp.isnan(moved).mean() < 0.4), motion, 0)


@partial(jax.jit, static_argnames="on_sphere")
def follow_camera(
    maps: Float[Array, "*batch h w"], motion: Float[Array, " k"], *, on_sphere: bool = False
) -> Float[Array, "*batch h w"]:
    """Move maps of an earlier frame to where the camera's motion has taken their content.

    Args:
        maps: [..., height, width], of any resolution.
        motion: from `camera_motion`.
        on_sphere: whether they are equirectangular.

    Returns:
        The same shape, with NaN for what has only now come into view.
    """
    height, width = maps.shape[-2:]
    y, x = jnp.indices((height, width)) + (
        motion[:, None, None, None] * _flows((height, width), on_sphere)
    ).sum(0)
    is_inside = (abs(y - (height - 1) / 2) <= height / 2) & (abs(x - (width - 1) / 2) <= width / 2)
    at = y.clip(0, height - 1), x if on_sphere else x.clip(0, width - 1)
    sample = partial(jax.scipy.ndimage.map_coordinates, coordinates=at, order=1, mode="wrap")
    return jnp.where(
        is_inside | on_sphere, jnp.vectorize(sample, signature="(h,w)->(h,w)")(maps), jnp.nan
    )


def own_motion(before: Array, after: Array, motion: Array, shape: Shape, on_sphere: bool) -> Array:
    """What the camera does not explain, [2, *shape]: the change, and that over the contrast."""
    change = jnp.nan_to_num(jnp.abs(after - follow_camera(before, motion, on_sphere=on_sphere)))
    contrast = jnp.abs(jnp.array(jnp.gradient(after))).sum(0)
    return resize_map(jnp.array([change, change / (contrast + 0.04)]), shape, method="area")


def _refined(motion: Array, before: Array, after: Array, on_sphere: bool) -> Array:
    flows = _flows((after.shape[0], after.shape[1]), on_sphere)
    slopes = (flows * jnp.array(jnp.gradient(after))).sum(1).reshape(len(motion), -1)

    def step(_: int, motion: Array) -> Array:
        errors = (after - follow_camera(before, motion, on_sphere=on_sphere)).ravel()
        weights = jnp.nan_to_num(1 / (1 + (errors / (jnp.nanmean(abs(errors)) + 1e-4)) ** 2))
        normal, pull = (
            jnp.matmul(slopes * weights, x, precision="highest")
            for x in (slopes.T, jnp.nan_to_num(errors))
        )
        damping = 1e-3 * jnp.trace(normal) / len(motion) + 1e-6
        return motion + jnp.linalg.solve(normal + damping * jnp.eye(len(motion)), pull)

    return lax.fori_loop(0, _STEPS, step, motion)


def _flows(shape: Shape, on_sphere: bool) -> Array:
    """[k, 2, height, width]: how many pixels down and across each number of a motion is worth."""
    y, x = (jnp.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1)) - 0.5
    zero, one = 0 * x, 0 * x + 1
    if on_sphere:
        sin, cos = jnp.sin(2 * jnp.pi * x), jnp.cos(2 * jnp.pi * x)
        tan = jnp.tan(jnp.pi * y).clip(-4, 4)
        flows = [(zero, one), (-2 * sin, tan * cos), (2 * cos, tan * sin)]
    else:
        flows = [(term, zero) for term in (one, y, x)] + [(zero, term) for term in (one, y, x)]
    return jnp.array(flows) * np.reshape(shape, (2, 1, 1))
