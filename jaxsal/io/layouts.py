"""Between a frame as it is laid out and the whole equirectangular sphere, for pixels and maps."""

from collections.abc import Callable
from functools import cache, lru_cache

import jax
import numpy as np
from jax import Array

from jaxsal import sphere
from jaxsal.io import content
from jaxsal.io.description import Coverage, Description
from jaxsal.io.resizing import Shape, fit_map, has_aspect, resize_pixels

# The frame, at any shape that is asked for.
Read = Callable[[Shape], np.ndarray]

# Row by row as ffmpeg packs them: each face, and its quarter turns anticlockwise.
_FACES = {
    "cubemap": tuple(zip("RLUDFB", (0,) * 6, strict=True)),
    "eac": tuple(zip("LFRDBU", (0, 0, 0, 1, 3, 1), strict=True)),
}
_rotation = jax.jit(sphere.rotation)
_EAC_MARGIN = 2  # Pixels around each row of faces.


def unpacked(read: Read, found: Description, shape: Shape, *, extend: bool = False) -> np.ndarray:
    """One eye at `shape`: flat as it is, or as a whole sphere.

    What a partial panorama lacks is 0, or with `extend` its nearest edge.
    """

    def eye(height: int, width: int) -> np.ndarray:
        if found.eyes == (1, 1):
            return read((height, width))
        # Enlarged only after the cut, or the other eye would bleed in.
        rows, columns = map(min, (height, width), found.eye_shape)
        both = read((rows * found.eyes[0], columns * found.eyes[1]))
        return resize_pixels(both[:rows, :columns], (height, width))

    if found.layout in _FACES:
        size = max(shape[1] // 4, 2)
        # Resized as little as aliasing allows, since that mixes each face with the one beside it.
        faces = eye(*map(min, (4 * size, 6 * size), found.eye_shape))
        cube = _cube(faces.reshape(*faces.shape[:2], -1), found, size)
        whole = np.asarray(sphere.cube_to_erp(cube, shape, antialias=False))
        return whole[..., 0] if whole.shape[-1] == 1 else whole
    if not found.coverage.is_partial:
        return eye(*shape)
    return _placed(eye(*_box(found.coverage, shape)[2]), found.coverage, shape, extend)


def covered(found: Description, shape: Shape) -> np.ndarray | None:
    """The pixels of a sphere map that the image shows, unless that is all of them."""
    if not found.coverage.is_partial:
        return None
    return _placed(np.ones(_box(found.coverage, shape)[2], bool), found.coverage, shape, False)


def unpacked_map(values: np.ndarray, found: Description, shape: Shape | None = None) -> np.ndarray:
    """Someone's map of an image, which is laid out as the image is, or as `predict` writes it."""
    if not found.is_plain:
        one = Description(values.shape, found.layout, "mono", found.coverage)
        both = Description(values.shape, found.layout, found.stereo, found.coverage)
        own = both if found.eyes != (1, 1) and _has_two_eyes(values, found) else one
        if own is both or not _is_whole_sphere(values, found):
            whole = shape or own.map_shape(2048)
            return unpacked(lambda size: resize_pixels(values, size), own, whole)
    return fit_map(values, shape or values.shape, found.projection)


def packed_map(values: np.ndarray, found: Description, shape: Shape) -> np.ndarray:
    """The other way: a map laid out as the frame is, over both eyes, at `shape`."""
    from scipy.ndimage import map_coordinates

    if found.is_plain:
        return fit_map(values, shape, found.projection)
    if found.layout == "flat":
        return resize_pixels(np.tile(values, found.eyes), shape)
    x, y = positions(frame_directions(found, shape)[0], values.shape)
    wrapped = np.pad(values, [(0, 0), (1, 1)], "wrap")
    return map_coordinates(wrapped, [y - 0.5, x + 0.5], order=1, mode="nearest")


@lru_cache(maxsize=4)
def frame_directions(found: Description, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Where each pixel of the frame at `shape` looks, and its solid angle at some scale."""
    y, x = (np.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1))
    here, right, below = (directions(found, x + i, y + j) for i, j in 1e-7 * np.eye(3, 2, -1))
    areas = np.linalg.norm(np.cross(right - here, below - here), axis=-1)
    return here.astype(np.float32), (areas.clip(0, 3e-12) * 1e14).astype(np.float32)


def directions(found: Description, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Unit vectors for points in fractions of the frame."""
    x, y = x * found.eyes[1] % 1, y * found.eyes[0] % 1
    if found.layout not in _FACES:
        left, top, width, height = found.coverage
        around, down = 2 * np.pi * (left + x * width - 0.5), np.pi * (top + y * height)
        parts = np.sin(down) * np.sin(around), np.cos(down), np.sin(down) * np.cos(around)
        return np.stack(parts, axis=-1)
    (row, v), (column, u) = (_on_face(found, axis, at) for axis, at in enumerate((y, x)))
    axes = []
    for name, turns in _FACES[found.layout]:
        right, up, forward = _face_axes()[sphere.FACES.index(name)]
        for _ in range(turns):
            right, up = -up, right
        axes.append((right, up, forward))
    right, up, forward = np.moveaxis(np.array(axes)[3 * row + column], -2, 0)
    vectors = forward + u[..., None] * right - v[..., None] * up
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def positions(vectors: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """(x, y) of unit vectors in an equirectangular image."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    angles = np.degrees(np.arctan2(x, z)), np.degrees(np.arcsin(y.clip(-1, 1)))
    return sphere.lonlat_to_erp(*angles, (shape[0], shape[1]))


def tilt(found: Description) -> np.ndarray:
    """The matrix that takes the image's directions to those of a level camera."""
    return np.asarray(_rotation(0.0, *map(float, found.pose[1:])))


def level_camera(found: Description, yaw: float, pitch: float) -> np.ndarray:
    """The rotation of a camera that looks at these angles of the image, with a level horizon."""
    if not found.is_tilted:
        return np.asarray(_rotation(yaw, pitch, 0.0))
    world = sphere.direction_to_lonlat(tilt(found) @ sphere.lonlat_to_direction(yaw, pitch))
    return tilt(found).T @ np.asarray(_rotation(*world, 0.0))


def levelled(erp: np.ndarray, found: Description, *, back: bool = False) -> np.ndarray:
    """A sphere's pixels or map with the horizon on the equator, or `back` from there."""
    if not found.is_tilted:
        return erp
    turned = _rotated(erp.reshape(*erp.shape[:2], -1), tilt(found) if back else tilt(found).T)
    return np.asarray(turned).reshape(erp.shape)


@jax.jit  # With the matrix traced, because every photograph has a pose of its own.
def _rotated(erp: Array, matrix: Array) -> Array:
    return sphere.rotate_erp(erp, rotation=matrix)


@cache
def _face_axes() -> np.ndarray:
    """Each face's right, up and forward directions."""
    cube = np.asarray(sphere.cube_directions(2), float)
    right, up = cube[:, 0, 1] - cube[:, 0, 0], cube[:, 0, 0] - cube[:, 1, 0]
    return np.stack([right, up, cube.mean((1, 2))], axis=1)


def _face_spans(found: Description, axis: int) -> tuple[np.ndarray, float]:
    """Where the faces start along an axis of an eye, and their length, in fractions of it."""
    count, pixel = (2, 3)[axis], 1 / found.eye_shape[axis]
    if found.layout == "eac" and axis == 1:
        length = (1 - 2 * _EAC_MARGIN * pixel) / 3
        return _EAC_MARGIN * pixel + length * np.arange(3), length
    margin = pixel * (_EAC_MARGIN if found.layout == "eac" else found.padding)
    return np.arange(count) / count + margin, 1 / count - 2 * margin


def _on_face(found: Description, axis: int, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The face's number along an axis, and the place on its plane, from −1 to 1."""
    starts, length = _face_spans(found, axis)
    index = np.searchsorted((starts[1:] + starts[:-1] + length) / 2, at)
    place = 2 * (at - starts[index]) / length - 1
    return index, np.tan(np.pi / 4 * place) if found.layout == "eac" else place


def _cube(eye: np.ndarray, found: Description, size: int) -> np.ndarray:
    dtype = eye.dtype
    plane = (2 * np.arange(size) + 1) / size - 1
    places = 0.5 + (np.arctan(plane) * 4 / np.pi if found.layout == "eac" else plane) / 2
    for axis in (0, 1):
        starts, length = _face_spans(found, axis)
        at = (starts[:, None] + length * places) * eye.shape[axis] - 0.5
        cells = np.linspace(0, eye.shape[axis], len(starts) + 1).round()[:, None]
        at = at.clip(cells[:-1], cells[1:] - 1).ravel()
        low, high = (eye.take(step(at).astype(int), axis) for step in (np.floor, np.ceil))
        share = (at % 1).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        eye = low * (1 - share) + high * share
    grid = (np.rint(eye) if dtype == np.uint8 else eye).astype(dtype).reshape(2, size, 3, size, -1)
    faces = {
        name: np.rot90(grid[index // 3, :, index % 3], -turns)
        for index, (name, turns) in enumerate(_FACES[str(found.layout)])
    }
    return np.stack([faces[name] for name in sphere.FACES])


def _box(coverage: Coverage, shape: Shape) -> tuple[int, int, Shape]:
    """The top, left and shape of the image in a whole one of `shape`."""
    top = min(round(coverage.top * shape[0]), shape[0] - 1)
    height = min(max(round(coverage.height * shape[0]), 1), shape[0] - top)
    width = min(max(round(coverage.width * shape[1]), 1), shape[1])
    return top, round(coverage.left * shape[1]), (height, width)


def _placed(pixels: np.ndarray, coverage: Coverage, shape: Shape, extend: bool) -> np.ndarray:
    top, left, (height, width) = _box(coverage, shape)
    margin = (shape[1] - width) // 2
    pads = [(top, shape[0] - top - height), (margin, shape[1] - width - margin), (0, 0)]
    whole = np.pad(pixels, pads[: pixels.ndim], "edge" if extend else "constant")
    return np.roll(whole, left - margin, axis=1)


def _has_two_eyes(values: np.ndarray, found: Description) -> bool:
    if not has_aspect(values.shape, found.shape[1] / found.shape[0]):
        return False
    if not has_aspect(values.shape, 2) or found.layout == "flat":
        return True
    halves = np.array_split(values * (255 / (values.max() or 1)), 2, found.eyes.index(2))
    return content.eyes_match(*(resize_pixels(half, content.EYE_SHAPE) for half in halves))


def _is_whole_sphere(values: np.ndarray, found: Description) -> bool:
    if found.layout == "flat" or not has_aspect(values.shape, 2):
        return found.layout == "flat"
    inside = covered(found, values.shape)
    if inside is None or not has_aspect(found.eye_shape, 2):
        return True
    return bool(values[~inside].sum() < 1e-3 * values.sum())
