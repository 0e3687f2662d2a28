"""Directions, angles and cube coordinates.

Directions are vectors with x to the right, y up and z to the front. Angles are in degrees.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxsal.errors import require
from jaxsal.image.checks import is_known

Angle = float | Float[Array, ""]
Matrix = Float[ArrayLike, "3 3"]
# A camera's yaw, pitch and roll, or the nine entries of its matrix. Known ones can be a cache key.
Orientation = tuple[Angle, ...]
Shape = tuple[int, int]

FACES = "FRBLUD"
# Each face's right, up and forward directions.
_FACE_AXES = np.array(
    [
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        [[0, 0, -1], [0, 1, 0], [1, 0, 0]],
        [[-1, 0, 0], [0, 1, 0], [0, 0, -1]],
        [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
        [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
        [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    ],
    np.float32,
)


def rotation(yaw: Angle = 0, pitch: Angle = 0, roll: Angle = 0) -> Float[Array, "3 3"]:
    """The matrix that takes a camera's directions to the world's: yaw, then pitch, then roll.

    Args:
        yaw: degrees to the right.
        pitch: degrees upward.
        roll: degrees by which the right edge dips.

    Returns:
        Float32 [3, 3], whose columns are the camera's right, up and forward directions.
    """
    angles = jnp.deg2rad(jnp.array([yaw, pitch, roll], jnp.float32))
    (cy, cp, cr), (sy, sp, sr) = jnp.cos(angles), jnp.sin(angles)
    right, up = jnp.array([cy, 0, -sy]), jnp.array([-sy * sp, cp, -cy * sp])
    forward = jnp.array([sy * cp, sp, cy * cp])
    return jnp.stack([cr * right - sr * up, sr * right + cr * up, forward], axis=-1)


def as_orientation(yaw: Angle, pitch: Angle, roll: Angle, matrix: Matrix | None) -> Orientation:
    """The angles or the matrix, whichever the caller gave. Known values are checked."""
    angles = yaw, pitch, roll
    if matrix is None:
        require(
            all(math.isfinite(angle) for angle in angles if is_known(angle)),
            "yaw, pitch and roll must be finite",
        )
        return angles
    require(is_known(angles) and not any(angles), "pass rotation, or yaw, pitch and roll; not both")
    entries: Any = np.asarray(matrix, float) if is_known(matrix) else jnp.asarray(matrix)
    require(
        entries.shape == (3, 3),
        f"rotation must be one 3×3 matrix, not {list(entries.shape)}; for a batch, use jax.vmap",
    )
    require(
        not is_known(matrix)
        or (np.abs(entries @ entries.T - np.eye(3)).max() < 5e-3 and np.linalg.det(entries) > 0),
        "rotation must be orthonormal with determinant 1, as sphere.rotation makes it",
    )
    return tuple(entries.ravel())


def to_matrix(orientation: Orientation) -> Float[Array, "3 3"]:
    """The matrix that takes the camera's directions to the world's."""
    if len(orientation) == 3:
        return rotation(*orientation)
    return jnp.array(orientation, jnp.float32).reshape(3, 3)


def rotate(directions: Float[Array, "*batch 3"], matrix: Array) -> Float[Array, "*batch 3"]:
    """Multiply each direction by `matrix`."""
    # Elementwise, so that it fuses with its neighbours and stays float32 on a GPU.
    x, y, z = jnp.unstack(directions, axis=-1)
    rows = (jnp.unstack(row, axis=-1) for row in jnp.unstack(matrix, axis=-2))
    return jnp.stack([x * a + y * b + z * c for a, b, c in rows], axis=-1)


def lonlat_to_direction(longitude: ArrayLike, latitude: ArrayLike) -> Float[Array, "*batch 3"]:
    """Unit vectors for points on the sphere.

    Args:
        longitude: degrees to the right of the front.
        latitude: degrees above the equator, broadcast against `longitude`.

    Returns:
        [..., 3], with x to the right, y up and z to the front.
    """
    lon, lat = jnp.deg2rad(longitude), jnp.deg2rad(latitude)
    parts = jnp.cos(lat) * jnp.sin(lon), jnp.sin(lat), jnp.cos(lat) * jnp.cos(lon)
    return jnp.stack(jnp.broadcast_arrays(*parts), axis=-1)


def direction_to_lonlat(directions: Float[Array, "*batch 3"]) -> tuple[Array, Array]:
    """Longitude and latitude of vectors of any length. Gradients are finite at the poles.

    Args:
        directions: [..., 3], with x to the right, y up and z to the front.

    Returns:
        Longitude, from −180 to 180, and latitude, from −90 to 90, in degrees.
    """
    x, y, z = jnp.unstack(directions, axis=-1)
    z = jnp.where(x * x + z * z < 1e-18, 1e-9, z)
    return _angle(x, z), _angle(y, jnp.sqrt(x * x + z * z))


def _angle(y: Array, x: Array) -> Array:
    """`arctan2` in degrees, which on a CPU takes twenty times as long as `arctan`.

    Both branches are the tangent of half the angle. Branches that differed by a quarter turn
    would fail on their border, where XLA may round one comparison in two ways.
    """
    radius, is_ahead = jnp.sqrt(x * x + y * y), x > 0
    aside = y + jnp.where(jnp.abs(y) < 1e-12, 2e-12, 0)
    tangent = jnp.where(is_ahead, y, radius - x) / jnp.where(is_ahead, radius + x, aside)
    return jnp.rad2deg(2 * jnp.arctan(tangent))


def lonlat_to_erp[Position: (Array, np.ndarray, float)](
    longitude: Position, latitude: Position, shape: Shape
) -> tuple[Position, Position]:
    """Where points on the sphere lie in an equirectangular image.

    Args:
        longitude: degrees to the right of the front.
        latitude: degrees above the equator.
        shape: the equirectangular (height, width).

    Returns:
        x and y in pixels from the top-left corner. Longitude is not wrapped.
    """
    return (longitude / 360 + 0.5) * shape[1], (0.5 - latitude / 180) * shape[0]


def erp_to_lonlat[Position: (Array, np.ndarray, float)](
    x: Position, y: Position, shape: Shape
) -> tuple[Position, Position]:
    """The inverse of `lonlat_to_erp`.

    Args:
        x: pixels from the left edge.
        y: pixels from the top edge.
        shape: the equirectangular (height, width).

    Returns:
        Longitude and latitude in degrees.
    """
    return (x / shape[1] - 0.5) * 360, (0.5 - y / shape[0]) * 180


def lonlat_to_cube(
    longitude: ArrayLike,
    latitude: ArrayLike,
    size: int,
    *,
    yaw: Angle = 0,
    pitch: Angle = 0,
    roll: Angle = 0,
    rotation: Matrix | None = None,
) -> tuple[Int[Array, "*batch"], Array, Array]:
    """Where points on the sphere lie on a rotated cube.

    Args:
        longitude: degrees to the right of the front.
        latitude: degrees above the equator, broadcast against `longitude`.
        size: a face's side in pixels.
        yaw: degrees to the right.
        pitch: degrees upward.
        roll: degrees by which the right edge dips.
        rotation: a 3×3 matrix as `sphere.rotation` makes, in place of the angles.

    Returns:
        The face's index in `FACES`, and x and y in pixels from its top-left corner.

    >>> face, x, y = lonlat_to_cube(90.0, 0.0, 64)
    >>> FACES[face], round(float(x)), round(float(y))
    ('R', 32, 32)
    """
    directions = lonlat_to_direction(longitude, latitude)
    matrix = to_matrix(as_orientation(yaw, pitch, roll, rotation))
    return direction_to_cube(rotate(directions, matrix.T), size)


def cube_to_lonlat(
    face: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    size: int,
    *,
    yaw: Angle = 0,
    pitch: Angle = 0,
    roll: Angle = 0,
    rotation: Matrix | None = None,
) -> tuple[Array, Array]:
    """The inverse of `lonlat_to_cube`.

    Args:
        face: indices in `FACES`, broadcast against `x` and `y`.
        x: pixels from the left edge.
        y: pixels from the top edge.
        size: a face's side in pixels.
        yaw: degrees to the right.
        pitch: degrees upward.
        roll: degrees by which the right edge dips.
        rotation: a 3×3 matrix as `sphere.rotation` makes, in place of the angles.

    Returns:
        Longitude, from −180 to 180, and latitude, from −90 to 90, in degrees.
    """
    directions = cube_to_direction(face, x, y, size)
    matrix = to_matrix(as_orientation(yaw, pitch, roll, rotation))
    return direction_to_lonlat(rotate(directions, matrix))


def cube_to_direction(face: ArrayLike, x: ArrayLike, y: ArrayLike, size: int) -> Array:
    """Vectors to points on the faces' planes, which may lie beyond the faces."""
    right, up, forward = jnp.unstack(jnp.asarray(_FACE_AXES)[face], axis=-2)
    u, v = (2 * jnp.asarray(position)[..., None] / size - 1 for position in (x, y))
    return forward + u * right - v * up


def direction_to_cube(
    directions: Float[Array, "*batch 3"], size: int
) -> tuple[Array, Array, Array]:
    """(face, x, y) where vectors of any length pierce the cube."""
    x, y, z = jnp.unstack(directions, axis=-1)
    around = jnp.where(jnp.abs(z) >= jnp.abs(x), jnp.where(z > 0, 0, 2), jnp.where(x > 0, 1, 3))
    polar = jnp.abs(y) > jnp.maximum(jnp.abs(x), jnp.abs(z))
    face = jnp.where(polar, jnp.where(y > 0, 4, 5), around)
    right, up, depth = jnp.unstack(rotate(directions, jnp.asarray(_FACE_AXES)[face]), axis=-1)
    return face, (1 + right / depth) * (size / 2), (1 - up / depth) * (size / 2)


def erp_directions(shape: Shape) -> Float[Array, "h w 3"]:
    """The unit direction of each pixel of an equirectangular image.

    Args:
        shape: the equirectangular (height, width).

    Returns:
        [height, width, 3], with x to the right, y up and z to the front.
    """
    y, x = jnp.arange(shape[0])[:, None] + 0.5, jnp.arange(shape[1]) + 0.5
    return lonlat_to_direction(*erp_to_lonlat(x, y, shape))


def cube_directions(size: int) -> Float[Array, "6 size size 3"]:
    """The vector to each pixel of the cube that spans [-1, 1]³.

    Args:
        size: a face's side in pixels.

    Returns:
        [6, size, size, 3]. The vectors are not of unit length.
    """
    centres = jnp.arange(size) + 0.5
    return cube_to_direction(jnp.arange(6)[:, None, None], centres, centres[:, None], size)
