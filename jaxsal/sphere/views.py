"""Perspective views of an equirectangular image, and its rotation."""

import math

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Num

from jaxsal.errors import require
from jaxsal.image.checks import is_known
from jaxsal.sphere.coordinates import (
    Angle,
    Matrix,
    Orientation,
    Shape,
    as_orientation,
    erp_directions,
    rotate,
    to_matrix,
)
from jaxsal.sphere.lookups import Lookup, Sampling, erp_lookup, is_nearest, kept, plane_lookup
from jaxsal.sphere.sampling import as_image, gather, shrink

FieldOfView = float | tuple[float, float]
# Where a pinhole camera looks, and its one or two angles of view.
_Camera = tuple[Orientation, tuple[float, ...]]


def erp_to_view(
    erp: Num[ArrayLike, "*batch h w c"],
    shape: Shape,
    *,
    fov: FieldOfView,
    yaw: Angle = 0,
    pitch: Angle = 0,
    roll: Angle = 0,
    rotation: Matrix | None = None,
    method: Sampling = "linear",
    antialias: bool = True,
) -> Num[Array, "*batch view_h view_w c"]:
    """What a pinhole camera at the sphere's centre sees.

    Args:
        erp: equirectangular images, [..., height, width, channels].
        shape: the view's (height, width).
        fov: degrees from edge to edge, below 180: horizontal, with square pixels, or a (horizontal,
            vertical) pair. It can be traced only without antialiasing.
        yaw: degrees to the right.
        pitch: degrees upward.
        roll: degrees by which the right edge dips.
        rotation: a 3×3 matrix as `sphere.rotation` makes, in place of the angles.
        method: "linear", or "nearest" for labels, which is exact and never antialiased.
        antialias: whether to average a finer source down to the output's resolution first.

    Returns:
        [..., *shape, channels], in the input's type.

    >>> erp_to_view(jnp.ones((16, 32, 3)), (20, 36), fov=90, yaw=180).shape
    (20, 36, 3)
    """
    erp = source = as_image(erp)
    if antialias and not is_nearest(method):
        horizontal, vertical = _degrees(fov, shape)
        quarter = math.ceil(round(90 * max(shape[0] / vertical, shape[1] / horizontal), 3))
        source = shrink(erp, (2 * quarter, 4 * quarter), columns="wrap")
    camera = as_orientation(yaw, pitch, roll, rotation), _angles_of(fov)
    lookup = _view_in_erp(camera, source.shape[-3:-1], tuple(shape), method=method)
    return gather(source, lookup, axes=2, dtype=erp.dtype)


def view_to_erp(
    view: Num[ArrayLike, "*batch view_h view_w c"],
    shape: Shape,
    *,
    fov: FieldOfView,
    yaw: Angle = 0,
    pitch: Angle = 0,
    roll: Angle = 0,
    rotation: Matrix | None = None,
    method: Sampling = "linear",
    antialias: bool = True,
) -> Num[Array, "*batch h w c"]:
    """Put a view back on the sphere, with 0 where the camera does not see.

    A view of ones gives the mask of what it covers.

    Args:
        view: a pinhole camera's images, [..., height, width, channels].
        shape: the equirectangular (height, width).
        fov: degrees from edge to edge, below 180: horizontal, with square pixels, or a (horizontal,
            vertical) pair. It can be traced only without antialiasing.
        yaw: degrees to the right.
        pitch: degrees upward.
        roll: degrees by which the right edge dips.
        rotation: a 3×3 matrix as `sphere.rotation` makes, in place of the angles.
        method: "linear", or "nearest" for labels, which is exact and never antialiased.
        antialias: whether to average a finer source down to the output's resolution first.

    Returns:
        [..., *shape, channels], in the input's type.
    """
    view = source = as_image(view)
    if antialias and not is_nearest(method):
        horizontal, vertical = _degrees(fov, view.shape[-3:-1])
        density = max(shape[0] / 180, shape[1] / 360)
        source = shrink(view, (math.ceil(vertical * density), math.ceil(horizontal * density)))
    camera = as_orientation(yaw, pitch, roll, rotation), _angles_of(fov)
    lookup = _erp_in_view(
        camera, source.shape[-3:-1], view.shape[-3:-1], tuple(shape), method=method
    )
    return gather(source, lookup, axes=2, dtype=view.dtype)


def rotate_erp(
    erp: Num[ArrayLike, "*batch h w c"],
    *,
    yaw: Angle = 0,
    pitch: Angle = 0,
    roll: Angle = 0,
    rotation: Matrix | None = None,
    method: Sampling = "linear",
    shape: Shape | None = None,
    antialias: bool = True,
) -> Num[Array, "*batch new_h new_w c"]:
    """The sphere as a rotated camera sees it.

    Args:
        erp: equirectangular images, [..., height, width, channels].
        yaw: degrees to the right.
        pitch: degrees upward.
        roll: degrees by which the right edge dips.
        rotation: a 3×3 matrix as `sphere.rotation` makes, in place of the angles.
        method: "linear", or "nearest" for labels, which is exact and never antialiased.
        shape: a new (height, width), or None to keep the size.
        antialias: whether to average a finer source down to the output's resolution first.

    Returns:
        [..., height, width, channels], in the input's type.
    """
    erp = as_image(erp)
    height, width = shape or erp.shape[-3:-1]
    is_averaged = antialias and not is_nearest(method)
    source = shrink(erp, (height, width), columns="wrap") if is_averaged else erp
    camera = as_orientation(yaw, pitch, roll, rotation)
    lookup = _erp_in_erp(camera, source.shape[-3:-1], (height, width), method=method)
    return gather(source, lookup, axes=2, dtype=erp.dtype)


def project(
    directions: Array,
    fov: FieldOfView,
    *,
    yaw: Angle = 0,
    pitch: Angle = 0,
    roll: Angle = 0,
    rotation: Matrix | None = None,
) -> tuple[Array, Array, Array]:
    """Where directions fall in a view, from −1 to 1 rightward and upward, and whether it sees them.

    One `fov` makes the view square.
    """
    camera = as_orientation(yaw, pitch, roll, rotation), _angles_of(fov)
    return _on_plane(directions, camera, (1, 1))


def _on_plane(directions: Array, camera: _Camera, view: Shape) -> tuple[Array, Array, Array]:
    across, up = _half_extent(camera[1], view)
    x, y, z = jnp.unstack(rotate(directions, to_matrix(camera[0]).T), axis=-1)
    inside = (jnp.abs(x) <= z * across) & (jnp.abs(y) <= z * up)
    depth = jnp.where(inside, z, 1)
    return x / (depth * across), y / (depth * up), inside


def _angles_of(fov: FieldOfView) -> tuple[float, ...]:
    angles = tuple(fov) if isinstance(fov, tuple | list) else (fov,)
    known = [angle for angle in angles if is_known(angle)]
    require(all(0 < angle < 180 for angle in known), f"fov must lie between 0 and 180, not {fov}")
    return angles


def _degrees(fov: FieldOfView, shape: tuple[int, ...]) -> tuple[float, float]:
    require(is_known(fov), "a traced fov needs antialias=False")
    horizontal, *vertical = map(float, _angles_of(fov))
    half_height = math.tan(math.radians(horizontal) / 2) * shape[0] / shape[1]
    return horizontal, vertical[0] if vertical else 2 * math.degrees(math.atan(half_height))


def _half_extent(fov: tuple[Angle, ...], shape: Shape) -> tuple[Array, Array]:
    """Half the width and height of the image plane at distance 1."""
    across, *up = (jnp.tan(jnp.deg2rad(angle) / 2) for angle in fov)
    return across, up[0] if up else across * shape[0] / shape[1]


@kept
def _view_in_erp(camera: _Camera, erp_shape: Shape, shape: Shape) -> Lookup:
    across, up = _half_extent(camera[1], shape)
    y, x = ((2 * jnp.arange(size) + 1) / size - 1 for size in shape)
    directions = jnp.stack(jnp.broadcast_arrays(x * across, -y[:, None] * up, 1.0), axis=-1)
    return erp_lookup(rotate(directions, to_matrix(camera[0])), erp_shape)


@kept
def _erp_in_view(camera: _Camera, source: Shape, view: Shape, shape: Shape) -> Lookup:
    x, y, inside = _on_plane(erp_directions(shape), camera, view)
    column, row = (1 + x) * source[1] / 2, (1 - y) * source[0] / 2
    return plane_lookup(column, row, source)._replace(inside=inside)


@kept
def _erp_in_erp(camera: Orientation, source: Shape, shape: Shape) -> Lookup:
    return erp_lookup(rotate(erp_directions(shape), to_matrix(camera)), source)
