"""How a readout sees a panorama: in sixteen views, or in one pass over a band of it."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from jaxsal import sphere
from jaxsal.image import resize_map, to_float
from jaxsal.io.resizing import Shape
from jaxsal.nn.viewing import Viewing
from jaxsal.sphere.mosaic import anchor_turn, roll_erp

SPHERE_SHAPE = (128, 256)
_OVERLAP = 48  # Pixels that one pass sees twice, on either side of the seam.


@jax.jit
def anchored(erp: Array) -> tuple[Array, Array]:
    """Panoramas at a yaw that goes with the scene, and how far they moved, in widths."""
    turn = jnp.rint(anchor_turn(erp) * SPHERE_SHAPE[1]) / SPHERE_SHAPE[1]
    return roll_erp(erp, -turn), turn


@jax.jit
def rotated_back(maps: Array, turn: Array) -> Array:
    return roll_erp(maps[..., None], turn)[..., 0]


@partial(jax.jit, static_argnums=(1, 2))
def pictures_of(erp: Array, view_size: int, band: Shape) -> Array:
    """[..., 16, s, s, 3] or, with the size of a `band` along the equator, [..., 1, h, w, 3]."""
    if not any(band):
        return sphere.split_views(erp, view_size)
    if erp.shape[-3:-1] != (band[1] // 2, band[1]):
        erp = sphere.rotate_erp(to_float(erp), shape=(band[1] // 2, band[1]))
    cap = (band[1] // 2 - band[0]) // 2
    return sphere.pad_erp(erp[..., None, cap : cap + band[0], :, :], (0, _OVERLAP))


def joined(scores: Array, band: Shape) -> Array:
    """From the scores of `pictures_of` to one map of `SPHERE_SHAPE`."""
    if not any(band):
        return sphere.blend_views(scores, SPHERE_SHAPE)
    height, width = SPHERE_SHAPE
    rows, margin = (2 * round(width * pixels / band[1] / 2) for pixels in (band[0], 2 * _OVERLAP))
    scores = resize_map(scores[..., 0, :, :], (rows, width + margin), method="cubic")
    fade = jnp.sin((jnp.arange(margin) + 0.5) * (jnp.pi / 2 / margin)) ** 2
    seam = fade * scores[..., :margin] + (1 - fade) * scores[..., width:]
    ring = jnp.roll(jnp.concatenate([seam, scores[..., margin:width]], -1), -margin // 2, -1)
    # Toward each pole, the last row fades into its own mean.
    cap = jnp.linspace(0, 1, (height - rows) // 2)[:, None]
    north, south = (
        row + share * (row.mean(-1, keepdims=True) - row)
        for row, share in ((ring[..., :1, :], cap[::-1]), (ring[..., -1:, :], cap))
    )
    return jnp.concatenate([north, ring, south], -2)


@partial(jax.jit, static_argnums=(2, 3))
def sphere_density(scores: Array, latitudes: Array, viewing: Viewing, band: Shape) -> Array:
    """From the pictures' scores to one density, normalised once over the sphere.

    `latitudes` are added to the prior's logarithm, at even steps from the north pole to the south.
    """
    knots = jnp.linspace(-90, 90, len(latitudes))
    shift = jnp.interp(-sphere.row_latitudes(SPHERE_SHAPE[0]), knots, latitudes)
    return sphere.to_density(viewing.density(joined(scores, band)) * jnp.exp(shift))
