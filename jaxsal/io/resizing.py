"""Resizing on the host, where no size costs a compile."""

import math
from functools import lru_cache

import numpy as np
from PIL import Image
from scipy.sparse import csr_array

from jaxsal.choices import Projection
from jaxsal.image.filters import resize_matrix

Shape = tuple[int, int]

_BAND = 128


def fit_within(shape: Shape, side: int) -> Shape:
    """`shape`, shrunk if its longer side is above `side`."""
    height, width = (max(round(length * min(side / max(shape), 1)), 1) for length in shape)
    return height, width


def even(shape: Shape) -> Shape:
    """As 4:2:0 video must be."""
    return shape[0] + shape[0] % 2, shape[1] + shape[1] % 2


def has_aspect(shape: tuple[int, ...], ratio: float) -> bool:
    """Whether the width is `ratio` times the height, to within 1%."""
    return math.isclose(shape[1], ratio * shape[0], rel_tol=0.01)


def resize_pixels(image: np.ndarray, shape: Shape) -> np.ndarray:
    """Bilinear, antialiased resizing of RGB, in 8 bits or float32, or of a float32 map."""
    if image.shape[:2] == shape:
        return image
    if image.ndim == 2:
        return fit_map(image, shape, "flat")
    if image.dtype != np.uint8:
        planes = [resize_pixels(plane, shape) for plane in np.moveaxis(image, -1, 0)]
        return np.dstack(planes).astype(image.dtype, copy=False)
    return np.asarray(Image.fromarray(image).resize(shape[::-1], Image.Resampling.BILINEAR))


def fit_map(values: np.ndarray, shape: tuple[int, ...], projection: Projection) -> np.ndarray:
    """Resize a float32 map. On the sphere, its left and right edges meet."""
    if values.shape == shape:
        return values
    bands = _bands(values.shape[0], shape[0])
    columns = _columns(values.shape[1], shape[1], projection == "sphere")
    # In float64, so that equal values stay equal and an AUC sees their ties, and so in bands of
    # rows that fit the cache. The columns cost a transpose, and go while the map is smallest.
    is_enlarged, result = shape[0] > len(values), np.empty(shape, np.float32)
    values = np.ascontiguousarray((columns @ values.T).T) if is_enlarged else values
    for made, read, rows in bands:
        band = rows @ values[read]
        result[made] = band if is_enlarged else (columns @ band.T).T
    return result


@lru_cache(maxsize=32)
def _columns(size: int, new_size: int, wrap: bool) -> csr_array:
    return resize_matrix(size, new_size, "linear", wrap=wrap)


@lru_cache(maxsize=32)
def _bands(size: int, new_size: int) -> list[tuple[slice, slice, csr_array]]:
    """For each band, the rows that it makes, the rows that it reads, and the matrix between."""
    matrix, bands = resize_matrix(size, new_size, "linear"), []
    step = max(_BAND * new_size // max(size, new_size), 1)
    for made in (slice(start, start + step) for start in range(0, new_size, step)):
        rows = matrix[made]
        read = slice(rows.indices.min(), rows.indices.max() + 1)
        bands.append((made, read, rows[:, read]))
    return bands
