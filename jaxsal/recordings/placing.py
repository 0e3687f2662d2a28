"""From an export's coordinates to places on its images."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from jaxsal.choices import FLIPS, ORIGINS
from jaxsal.data.gaze import bulk
from jaxsal.errors import require
from jaxsal.io.resizing import Shape
from jaxsal.recordings.columns import Export
from jaxsal.recordings.options import Options

# Rightward, upward and forward, in each engine's own x, y and z.
_AXES = {
    "unity": np.eye(3),
    "openxr": np.diag([1, 1, -1]),
    "unreal": np.eye(3)[[1, 2, 0]],
}
_WHOLE = {"fraction": 1, "percent": 100}


def image_box(shape: Shape, options: Options) -> np.ndarray:
    """The left, top, width and height of an image on the screen."""
    size, placement = np.array(shape[::-1], float), options.placement or "fit"
    if not isinstance(placement, str):
        return np.array(placement)
    screen = np.array((options.screen or shape)[::-1])
    ratios = screen / size
    size *= {
        "fit": ratios.min(),
        "fill": ratios.max(),
        "shrink": min(*ratios, 1),
        "actual": 1,
        "stretch": ratios,
    }[placement]
    return np.array([*(screen - size) / 2, *size])


def on_screen(points: np.ndarray, screen: Shape, options: Options) -> np.ndarray:
    """In pixels from the top left."""
    size = np.array(screen[::-1])
    points = points[:, :: -1 if options.swap else 1]
    points = points * size / _WHOLE[options.units] if options.units in _WHOLE else points
    if options.origin == "centre":
        return size / 2 + points * (1, -1)
    return np.where(ORIGINS[options.origin], size - points, points)


def on_sphere(angles: np.ndarray, options: Options) -> np.ndarray:
    """From yaw and pitch in degrees to fractions of the panorama."""
    yaw, pitch = np.where(FLIPS[options.flip], -angles, angles).T
    return np.column_stack([((yaw + options.turn) / 360 + 0.5) % 1, 0.5 - pitch / 180]).clip(
        0, 1 - 1e-9
    )


def read_angles(export: Export, options: Options) -> np.ndarray:
    """Each row's yaw and pitch in degrees, or NaN."""
    if "yaw" not in export.roles:
        return _angles_of_vectors(export, _AXES[options.axes])
    angles = np.hstack([export.numbers("yaw"), export.numbers("pitch")])
    known = angles[np.isfinite(angles).all(1)]
    if options.units in _WHOLE:
        require(
            bulk(known) <= 1.01 * _WHOLE[options.units],
            f"{export.path}: yaw and pitch are too large for --units {options.units}",
        )
        return (angles / _WHOLE[options.units] - 0.5) * (360, -180)
    require(options.units != "pixels", "yaw and pitch cannot be in pixels; name them as x and y")
    is_radians = options.units == "radians" or (not options.units and "rad" in export.unit("yaw"))
    require(
        options.units or is_radians or len(known) < 3 or bulk(known) > 2 * math.pi,
        f"{export.path}: yaw and pitch look like radians or fractions; say which with --units",
    )
    angles = (np.degrees(angles) if is_radians else angles) + 180
    angles = angles % 360 - 180  # Unity counts both from 0 to 360.
    beyond = np.abs(angles[:, 1]) > 90.01
    require(
        beyond.mean() < 0.05,
        f"{export.path}, line {export.lines[beyond.argmax()]}: the pitch is beyond ±90°; "
        "it must be 0 at the horizon",
    )
    return np.where(beyond[:, None], np.nan, angles)


def _angles_of_vectors(export: Export, axes: np.ndarray) -> np.ndarray:
    """A direction beside a quaternion is the eyes' in the head."""
    forward = np.tile(axes[2], (len(export.lines), 1)).astype(float)
    vectors = export.numbers("direction") if "direction" in export.roles else forward
    # Trackers write a lost direction as all 0, or all −1.
    vectors[~vectors.any(1) | (vectors == -1).all(1)] = np.nan
    if "quaternion" in export.roles:
        turns = export.numbers("quaternion")
        is_unit = np.abs(np.linalg.norm(turns, axis=1) - 1) < 0.1
        require(is_unit.any(), f"{export.path}: no quaternion has a length of 1")
        vectors[is_unit] = Rotation.from_quat(turns[is_unit]).apply(vectors[is_unit])
        vectors[~is_unit] = np.nan
    right, up, ahead = axes @ vectors.T
    return np.degrees([np.arctan2(right, ahead), np.arctan2(up, np.hypot(right, ahead))]).T
