"""A map's attention, tile by tile. A grid is (rows, columns), from the top left."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from jaxsal.errors import require
from jaxsal.image.checks import are_finite, checked_maps
from jaxsal.image.filters import apply_filters, resize_matrix
from jaxsal.image.scaling import normalised
from jaxsal.sphere.area import band_matrix
from jaxsal.sphere.coordinates import Shape, erp_directions
from jaxsal.sphere.priors import row_latitudes
from jaxsal.sphere.views import FieldOfView, project

# The 2° grid on which viewing directions are searched and summed.
CELLS = (90, 180)


@partial(jax.jit, static_argnames=("grid", "on_sphere"))
def tile_shares(
    density: Float[ArrayLike, "*batch h w"], grid: Shape, *, on_sphere: bool = True
) -> Float[Array, "*batch rows columns"]:
    """Each tile's share of the whole. Pixels that tiles cut through are split exactly.

    Args:
        density: non-negative maps, [..., height, width], at any scale.
        grid: the tiles' (rows, columns).
        on_sphere: whether the maps are equirectangular, so that pixels count by solid angle.

    Returns:
        [..., rows, columns]. Each grid sums to 1, or to 0 for a map of zeros.

    >>> [round(share, 6) for share in tile_shares(jnp.ones((9, 18)), (4, 8))[:2, 0].tolist()]
    [0.018306, 0.044194]
    """
    _check_grid(grid)
    (density,) = checked_maps(density)
    height, width = density.shape[-2:]
    rows = band_matrix(height, grid[0]) if on_sphere else resize_matrix(height, grid[0], "area")
    return normalised(apply_filters(density, rows, resize_matrix(width, grid[1], "area")))


@partial(jax.jit, static_argnames=("grid", "fov"))
def tile_visibility(
    density: Float[ArrayLike, "*batch h w"], grid: Shape, *, fov: FieldOfView = (90, 90)
) -> Float[Array, "*batch rows columns"]:
    """The chance that some of each tile is in a viewport whose centre is drawn from `density`.

    Args:
        density: equirectangular maps of density per steradian, [..., height, width], at any scale.
        grid: the tiles' (rows, columns).
        fov: the viewport's angle in degrees, below 180: one for a square, or (horizontal,
            vertical).

    Returns:
        [..., rows, columns], from 0 to 1, worked out on a grid of 2°.
    """
    _check_grid(grid)
    rows, columns = (
        jnp.asarray(resize_matrix(cells, count, "area").toarray() > 1e-6, jnp.float32)
        for cells, count in zip(CELLS, grid, strict=True)
    )
    turns = (np.arange(CELLS[1]) - np.arange(CELLS[1])[:, None]) % CELLS[1]

    def add_row(total: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
        pitch, chances = row
        # What a camera in the first column sees; the other columns see it turned.
        _, _, seen = project(erp_directions(CELLS), fov, yaw=180 / CELLS[1] - 180, pitch=pitch)
        touched = jnp.einsum("ryl,cl->yrc", (rows @ seen)[:, turns], columns) > 0
        return total + jnp.tensordot(chances, touched, 1, precision="highest"), None

    shares = tile_shares(density, CELLS)
    start = jnp.zeros_like(shares, shape=(*shares.shape[:-2], *grid))
    total, _ = lax.scan(
        add_row, start, (row_latitudes(CELLS[0])[:, 0], jnp.moveaxis(shares, -2, 0))
    )
    return jnp.where(are_finite(total)[..., None, None], total.clip(0, 1), jnp.nan)


def _check_grid(grid: Shape) -> None:
    require(len(grid) == 2 and min(grid) >= 1, f"a grid cannot be {grid}; pass (rows, columns)")
