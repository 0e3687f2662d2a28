"""A density's attention in the tiles of a frame, however that frame lays out the sphere."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from einops import reduce
from jax import Array, lax

from jaxsal import sphere, viewport
from jaxsal.image.filters import resize_matrix
from jaxsal.io import layouts
from jaxsal.io.description import Description
from jaxsal.io.resizing import Shape
from jaxsal.sphere.views import project

_RASTER, _POINTS, _VIEWS = (360, 720), (96, 192), (45, 90)


def frame_shares(density: np.ndarray, found: Description, grid: Shape) -> np.ndarray:
    """Each tile's share of the whole. Two eyes have half each."""
    on_sphere = found.projection == "sphere"
    if not found.is_plain:
        density = layouts.packed_map(density, found, _RASTER)
        density = density * layouts.frame_directions(found, _RASTER)[1] if on_sphere else density
    return np.asarray(viewport.tile_shares(density, grid, on_sphere=on_sphere and found.is_plain))


def frame_visibility(
    density: np.ndarray, found: Description, grid: Shape, fov: tuple[float, float]
) -> np.ndarray:
    """The chance that some of each tile is in a viewport. A flat picture is seen whole."""
    if found.projection == "flat":
        return np.ones(grid)
    if found.is_plain:
        return np.asarray(viewport.tile_visibility(density, grid, fov=fov))
    rows, columns = (count * -(-least // count) for count, least in zip(grid, _POINTS, strict=True))
    points = layouts.frame_directions(found, (rows, columns))[0]
    return np.asarray(_visibility(viewport.tile_shares(density, _VIEWS), points, grid, fov))


def block_shares(shares: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """Tiles' shares as those of blocks, `span` of which fit the frame, as if all were whole."""
    rows, columns = (
        resize_matrix(count, math.ceil(length), "area", step=count / length)
        for count, length in zip(shares.shape, span, strict=True)
    )
    return (rows @ shares @ columns.T).astype(np.float32)


@partial(jax.jit, static_argnums=(2, 3))
def _visibility(chances: Array, points: Array, grid: Shape, fov: tuple[float, float]) -> Array:
    def add(total: Array, view: tuple[Array, Array, Array]) -> tuple[Array, None]:
        seen = project(points, fov, yaw=view[1], pitch=view[2])[2]
        touched = reduce(seen, "(r y) (c x) -> r c", "any", r=grid[0], c=grid[1])
        return total + view[0] * touched, None

    yaws, pitches = sphere.direction_to_lonlat(sphere.erp_directions(_VIEWS).reshape(-1, 3))
    return lax.scan(add, jnp.zeros(grid), (chances.ravel(), yaws, pitches))[0].clip(0, 1)
