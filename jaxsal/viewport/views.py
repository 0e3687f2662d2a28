"""The viewports that hold the most attention. `fov` is in degrees; one number makes a square."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from jaxsal.errors import require
from jaxsal.image.checks import are_finite, checked_maps
from jaxsal.sphere import (
    direction_to_lonlat,
    erp_directions,
    erp_to_lonlat,
    lonlat_to_direction,
    rotation,
    row_latitudes,
)
from jaxsal.sphere.coordinates import (
    Angle,
    Matrix,
    Orientation,
    Shape,
    as_orientation,
    rotate,
    to_matrix,
)
from jaxsal.sphere.views import FieldOfView, project
from jaxsal.viewport.tiles import CELLS, tile_shares

_FINE = (360, 720)
_REFINEMENTS = 6


class Views(NamedTuple):
    """Directions in degrees, and each view's share of attention, from the largest down."""

    yaw: Float[Array, " count"]
    pitch: Float[Array, " count"]
    share: Float[Array, " count"]


def view_share(
    density: Float[ArrayLike, "*batch h w"],
    *,
    yaw: Angle = 0,
    pitch: Angle = 0,
    rotation: Matrix | None = None,
    fov: FieldOfView = 90,
) -> Float[Array, "*batch"]:
    """The share of a sphere map that lies in one viewport.

    Args:
        density: equirectangular maps of density per steradian, [..., height, width], at any scale.
        yaw: degrees to the right.
        pitch: degrees upward.
        rotation: a 3×3 matrix as `sphere.rotation` makes, in place of the angles.
        fov: the viewport's angle in degrees, below 180: one for a square, or (horizontal,
            vertical).

    Returns:
        [...], from 0 to 1, worked out on a grid of 0.5°.

    >>> round(float(view_share(jnp.ones((4, 8)), yaw=30, pitch=20)), 3)
    0.167
    """
    return _view_share(density, as_orientation(yaw, pitch, 0, rotation), fov)


@partial(jax.jit, static_argnums=2)
def _view_share(density: ArrayLike, camera: Orientation, fov: FieldOfView) -> Array:
    matrix = to_matrix(camera)
    _, _, seen = project(erp_directions(_FINE), fov, rotation=matrix)
    share = (tile_shares(density, _FINE) * seen).sum((-2, -1))
    return jnp.where(are_finite(matrix), share, jnp.nan)


@partial(jax.jit, static_argnames=("count", "fov"))
def best_views(density: Float[ArrayLike, "h w"], count: int = 3, *, fov: FieldOfView = 90) -> Views:
    """The viewports that hold the most attention.

    Each is centred on the most attention that earlier ones leave out. While there is room, no
    view's centre lies in an earlier view; their edges may overlap.

    Args:
        density: one equirectangular map of density per steradian, [height, width], at any scale.
        count: how many views, 1 or more.
        fov: the viewport's angle in degrees, below 180: one for a square, or (horizontal,
            vertical).

    Returns:
        `Views` of `count` yaws, pitches and shares, the largest share first. All are NaN if the map
        holds NaN or infinity.
    """
    (density,) = checked_maps(density)
    require(density.ndim == 2, "best_views takes one map; for a batch, use jax.vmap")
    require(count >= 1, f"count must be positive, not {count}")
    directions, spectra = erp_directions(CELLS), _spectra(CELLS, fov)

    def pick(
        state: tuple[Array, Array], _: None
    ) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        mass, taken = state
        row, column = jnp.unravel_index((_held(mass, spectra) - taken).argmax(), CELLS)
        first = erp_to_lonlat(column + 0.5, row + 0.5, CELLS)

        def centre(_: int, angles: tuple[Array, Array]) -> tuple[Array, Array]:
            """Move toward the centre of the mass in view, without leaving the picked cell."""
            mean = ((_window(CELLS, fov, *angles) * mass)[..., None] * directions).sum((0, 1))
            yaw, pitch = direction_to_lonlat(mean / mean.dot(mean) ** 0.5)
            turn = (yaw - first[0] + 180) % 360 - 180
            return first[0] + turn.clip(-1, 1), first[1] + (pitch - first[1]).clip(-1, 1)

        yaw, pitch = lax.fori_loop(0, _REFINEMENTS, centre, first)
        seen = project(directions, fov, yaw=yaw, pitch=pitch)[2]
        return (jnp.where(seen, 1e-6 * mass, mass), taken + seen), (yaw, pitch)

    # A little mass everywhere, so that views of an empty region still spread out.
    mass = tile_shares(density, CELLS) + 1e-4 * tile_shares(jnp.ones((1, 1)), CELLS)
    _, (yaw, pitch) = lax.scan(pick, (mass, jnp.zeros_like(mass)), length=count)
    share = lax.map(lambda at: view_share(density, yaw=at[0], pitch=at[1], fov=fov), (yaw, pitch))
    yaw, pitch, share = (jnp.where(are_finite(mass), x, jnp.nan) for x in (yaw, pitch, share))
    order = jnp.argsort(-share)
    return Views(yaw[order], pitch[order], share[order])


def view_scores(shares: Array, fov: FieldOfView) -> Array:
    """For a view centred on each cell of `tile_shares`, the attention in it, by `_window`."""
    return _held(shares, _spectra((shares.shape[0], shares.shape[1]), fov))


def _window(cells: Shape, fov: FieldOfView, yaw: Angle, pitch: Angle) -> Array:
    """Weights from 1 at the centre to 0 at the edge, which favour a centred subject."""
    x, y, seen = project(erp_directions(cells), fov, yaw=yaw, pitch=pitch)
    return jnp.where(seen, (1 - x * x) * (1 - y * y), 0)


def _spectra(cells: Shape, fov: FieldOfView) -> Array:
    """Of the windows on the first column. The other columns' are those, rotated."""
    first = partial(_window, cells, fov, 180 / cells[1] - 180)
    return jnp.fft.rfft(jax.vmap(first)(row_latitudes(cells[0])[:, 0])).real


def _held(shares: Array, spectra: Array) -> Array:
    return jnp.fft.irfft((spectra * jnp.fft.rfft(shares)).sum(1), shares.shape[1])


def to_world(
    yaw: ArrayLike, pitch: ArrayLike, pose: tuple[float, float, float]
) -> tuple[Array, Array]:
    """The compass heading and true pitch of a direction in a photo with this GPano pose.

    Args:
        yaw: degrees to the right of the photo's centre, of any shape.
        pitch: degrees above it.
        pose: the photo's (heading, pitch, roll) in degrees.

    Returns:
        The heading, from 0 to 360, and the pitch, from −90 to 90, in degrees.

    >>> [round(float(angle)) for angle in to_world(-30.0, 10.0, (20, 0, 0))]
    [350, 10]
    """
    heading, pitch = direction_to_lonlat(rotate(lonlat_to_direction(yaw, pitch), rotation(*pose)))
    return heading % 360, pitch
