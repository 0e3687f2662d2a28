"""Cubemaps: [..., 6, size, size, channels], with faces in the order F R B L U D."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Num

from jaxsal.errors import require
from jaxsal.sphere.coordinates import (
    Angle,
    Matrix,
    Orientation,
    Shape,
    as_orientation,
    cube_directions,
    cube_to_direction,
    direction_to_cube,
    erp_directions,
    rotate,
    to_matrix,
)
from jaxsal.sphere.lookups import (
    AnyLookup,
    Lookup,
    Nearest,
    Sampling,
    erp_lookup,
    is_nearest,
    kept,
    plane_lookup,
)
from jaxsal.sphere.sampling import as_image, cast, gather, shrink

Faces = tuple[int, int, int]


def erp_to_cube(
    erp: Num[ArrayLike, "*batch h w c"],
    size: int,
    *,
    yaw: Angle = 0,
    pitch: Angle = 0,
    roll: Angle = 0,
    rotation: Matrix | None = None,
    method: Sampling = "linear",
    antialias: bool = True,
) -> Num[Array, "*batch 6 size size c"]:
    """Project an equirectangular image onto a cube whose front face looks along the angles.

    Args:
        erp: equirectangular images, [..., height, width, channels].
        size: a face's side in pixels.
        yaw: degrees to the right.
        pitch: degrees upward.
        roll: degrees by which the right edge dips.
        rotation: a 3×3 matrix as `sphere.rotation` makes, in place of the angles.
        method: "linear", or "nearest" for labels, which is exact and never antialiased.
        antialias: whether to average a finer source down to the output's resolution first.

    Returns:
        [..., 6, size, size, channels], in the input's type.

    >>> erp_to_cube(jnp.ones((16, 32, 3), jnp.uint8), 8, yaw=20).shape
    (6, 8, 8, 3)
    """
    erp = as_image(erp)
    is_averaged = antialias and not is_nearest(method)
    source = shrink(erp, (2 * size, 4 * size), columns="wrap") if is_averaged else erp
    camera = as_orientation(yaw, pitch, roll, rotation)
    lookup = _faces_in_erp(camera, source.shape[-3:-1], size, method=method)
    return gather(source, lookup, axes=2, dtype=erp.dtype)


def cube_to_erp(
    cube: Num[ArrayLike, "*batch 6 size size c"],
    shape: Shape,
    *,
    yaw: Angle = 0,
    pitch: Angle = 0,
    roll: Angle = 0,
    rotation: Matrix | None = None,
    method: Sampling = "linear",
    antialias: bool = True,
) -> Num[Array, "*batch h w c"]:
    """The inverse of `erp_to_cube` with the same angles. It interpolates across the edges.

    Args:
        cube: [..., 6, size, size, channels], with faces in the order of `FACES`.
        shape: the equirectangular (height, width).
        yaw: degrees to the right.
        pitch: degrees upward.
        roll: degrees by which the right edge dips.
        rotation: a 3×3 matrix as `sphere.rotation` makes, in place of the angles.
        method: "linear", or "nearest" for labels, which is exact and never antialiased.
        antialias: whether to average a finer source down to the output's resolution first.

    Returns:
        [..., *shape, channels], in the input's type.
    """
    cube = as_cube(cube)
    size = math.ceil(max(shape[0] / 2, shape[1] / 4))
    source = shrink(cube, (size, size)) if antialias and not is_nearest(method) else cube
    camera = as_orientation(yaw, pitch, roll, rotation)
    lookup = _erp_in_faces(camera, *_padded(source, method), tuple(shape), method=method)
    return _gather_faces(source, lookup, cube.dtype)


def unturn_cube(
    cube: Num[ArrayLike, "*batch 6 size size c"],
    *,
    yaw: Angle = 0,
    pitch: Angle = 0,
    roll: Angle = 0,
    rotation: Matrix | None = None,
    method: Sampling = "linear",
) -> Num[Array, "*batch 6 size size c"]:
    """Resample a cube that was made with these angles onto the unrotated cube.

    Args:
        cube: [..., 6, size, size, channels], with faces in the order of `FACES`.
        yaw: degrees to the right.
        pitch: degrees upward.
        roll: degrees by which the right edge dips.
        rotation: a 3×3 matrix as `sphere.rotation` makes, in place of the angles.
        method: "linear", or "nearest" for labels, which is exact and never antialiased.

    Returns:
        [..., 6, size, size, channels], in the input's type.
    """
    cube = as_cube(cube)
    camera = as_orientation(yaw, pitch, roll, rotation)
    lookup = _faces_in_faces(camera, *_padded(cube, method), method=method)
    return _gather_faces(cube, lookup, cube.dtype)


def pad_cube(
    cube: Num[ArrayLike, "*batch 6 size size c"], width: int, *, method: Sampling = "linear"
) -> Num[Array, "*batch 6 size+2*width size+2*width c"]:
    """Extend each face's plane with what the neighbouring faces show there.

    Args:
        cube: [..., 6, size, size, channels], with faces in the order of `FACES`.
        width: pixels to add on every side, 0 or more.
        method: "linear", or "nearest" for labels.

    Returns:
        [..., 6, size + 2·width, size + 2·width, channels], in the input's type.
    """
    require(width >= 0, f"width must be 0 or more, not {width}")
    return _pad(as_cube(cube), width, method) if width else as_cube(cube)


@partial(jax.jit, static_argnums=(1, 2))
def _pad(cube: Array, width: int, method: Sampling) -> Array:
    size = cube.shape[-2]
    lookup = _border_in_faces((), (6, size, size), width, method=method)
    if is_nearest(method):
        border = gather(cube, lookup, axes=3, dtype=cube.dtype)[..., 0, :]
    else:
        samples = gather(cube, lookup, axes=3, dtype=jnp.float32)
        border = cast((samples[..., 0, :] + samples[..., 1, :]) / 2, cube.dtype)
    side = size + 2 * width
    top, bottom, left, right = jnp.split(border, np.cumsum([side, side, size]) * width, axis=-2)
    batch, channels = cube.shape[:-3], cube.shape[-1]
    padded = jnp.pad(cube, [(0, 0)] * len(batch) + [(width, width)] * 2 + [(0, 0)])
    inner, after = slice(width, width + size), slice(width + size, None)
    padded = padded.at[..., :width, :, :].set(top.reshape(*batch, width, side, channels))
    padded = padded.at[..., after, :, :].set(bottom.reshape(*batch, width, side, channels))
    padded = padded.at[..., inner, :width, :].set(left.reshape(*batch, size, width, channels))
    return padded.at[..., inner, after, :].set(right.reshape(*batch, size, width, channels))


def as_cube(cube: ArrayLike) -> Array:
    """An array of six square faces, on the device."""
    cube = as_image(cube)
    require(
        cube.shape[-4:-2] == (6, cube.shape[-2]),
        f"expected a cube of shape [..., 6, size, size, channels], not {list(cube.shape)}",
    )
    return cube


@partial(jax.jit, static_argnums=2)
def _gather_faces(cube: Array, lookup: AnyLookup, dtype: np.dtype) -> Array:
    source = cube if isinstance(lookup, Nearest) else pad_cube(cube, 1)
    return gather(source, lookup, axes=3, dtype=dtype)


def _padded(cube: Array, method: Sampling) -> tuple[Faces, int]:
    """The shape that `_gather_faces` reads, and the margin that interpolation needs in it."""
    margin = 0 if is_nearest(method) else 1
    side = cube.shape[-2] + 2 * margin
    return (6, side, side), margin


def _padded_lookup(directions: Array, camera: Orientation, padded: Faces, margin: int) -> Lookup:
    face, x, y = direction_to_cube(rotate(directions, to_matrix(camera).T), padded[-1] - 2 * margin)
    return plane_lookup(x + margin, y + margin, padded[1:], face)


@kept
def _faces_in_erp(camera: Orientation, shape: Shape, size: int) -> Lookup:
    return erp_lookup(rotate(cube_directions(size), to_matrix(camera)), shape)


@kept
def _erp_in_faces(camera: Orientation, padded: Faces, margin: int, shape: Shape) -> Lookup:
    return _padded_lookup(erp_directions(shape), camera, padded, margin)


@kept
def _faces_in_faces(camera: Orientation, padded: Faces, margin: int) -> Lookup:
    return _padded_lookup(cube_directions(padded[-1] - 2 * margin), camera, padded, margin)


@kept
def _border_in_faces(_camera: tuple[()], faces: Faces, width: int) -> Lookup:
    """[face, border pixel, 2]: the top, bottom, left and right strips, each sampled twice."""
    size = faces[-1]
    grid = np.mgrid[-width : size + width, -width : size + width] + 0.5
    inner, after = slice(width, width + size), slice(width + size, None)
    strips = grid[:, :width], grid[:, after], grid[:, inner, :width], grid[:, inner, after]
    y, x = np.hstack([strip.reshape(2, -1) for strip in strips])[..., None]
    # A corner's diagonal lies on the edge between two neighbours; a nudge each way reaches both.
    nudge = np.array([-1e-5, 1e-5]) * (x - size / 2)
    directions = cube_to_direction(jnp.arange(6)[:, None, None], x + nudge, y, size)
    face, column, row = direction_to_cube(directions, size)
    return plane_lookup(column, row, (size, size), face)
