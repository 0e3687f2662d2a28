"""One-dimensional filters as sparse matrices, built on the host and applied along any axis.

Matrices compose, so a blur followed by a resize costs one pass.
"""

from collections.abc import Callable
from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.sparse import csr_array, eye_array

from jaxsal.errors import InputError

Edge = Literal["drop", "zero", "replicate", "mirror", "reflect", "wrap", "extrapolate"]
Method = Literal["linear", "cubic", "bicubic", "area"]

# A dense product does about this many multiplications in the time of one gathered tap.
_DENSE_ADVANTAGE = 48
_UNROLLED_TAPS = 8


def filter_matrix(
    size: int,
    centres: np.ndarray,
    radius: float,
    kernel: Callable[[np.ndarray], np.ndarray],
    edge: Edge,
) -> csr_array:
    """The matrix whose row i weights input j by `kernel(j - centres[i])`, scaled to sum 1.

    Outside the input, "mirror" repeats the edge sample and "reflect" does not; "extrapolate"
    continues the slope at the edge. "drop" leaves those taps out of the sum, and "zero" does not.
    """
    index = np.ceil(centres - radius).astype(int)[:, None] + np.arange(int(2 * radius) + 1)
    weight = kernel(index - centres[:, None])
    nearest, whole = index.clip(0, size - 1), weight.sum(axis=1, keepdims=True)
    match edge:
        case "drop" | "zero":
            index, weight = nearest, weight * (index == nearest)
        case "replicate":
            index = nearest
        case "wrap":
            index = index % size
        case "mirror" | "reflect":
            period = 2 * size if edge == "mirror" else max(2 * size - 2, 1)
            index = np.minimum(index % period, (-index - (edge == "mirror")) % period)
        case "extrapolate":
            slope = weight * np.abs(index - nearest)
            inner = (nearest - np.sign(index - nearest)).clip(0, size - 1)
            index = np.hstack([nearest, inner])
            weight = np.hstack([weight + slope, -slope])
        case _:
            raise InputError(f"edge must be one of {', '.join(get_args(Edge))}, not {edge!r}")
    weight = weight / (whole if edge == "zero" else weight.sum(axis=1, keepdims=True))
    rows = np.indices(index.shape)[0]
    matrix = csr_array((weight.ravel(), (rows.ravel(), index.ravel())), (len(centres), size))
    matrix.eliminate_zeros()
    return matrix


def resize_matrix(
    size: int,
    new_size: int,
    method: Method,
    antialias: bool = True,
    step: float | None = None,
    *,
    wrap: bool = False,
) -> csr_array:
    """Resizing as Pillow ("linear"), MATLAB ("cubic") or OpenCV ("bicubic", "area") do it.

    `step` is the distance between new pixels, if they are not to span the input exactly. With
    `wrap`, "linear" joins the two ends.
    """
    step = step or size / new_size
    centres = _pixel_centres(new_size, step)
    width = max(step, 1) if antialias else 1
    match method:
        case "linear":
            edge: Edge = "wrap" if wrap else "drop"
            return filter_matrix(size, centres, width, lambda d: _tent(d / width), edge)
        case "cubic":
            return filter_matrix(size, centres, 2 * width, lambda d: _keys(d / width), "mirror")
        case "bicubic":
            sharper = lambda d: _keys(d / width, -0.75)  # noqa: E731
            return filter_matrix(size, centres, 2 * width, sharper, "replicate")
        case "area":
            reach = (step + 1) / 2
            overlap = lambda d: (reach - np.abs(d)).clip(0, min(step, 1))  # noqa: E731
            return filter_matrix(size, centres, reach, overlap, "drop")
    raise InputError(f"method must be linear, cubic, bicubic or area, not {method!r}")


def shrink_matrix(size: int, new_size: int, edge: Edge) -> csr_array:
    """The mean of the linear interpolant over each new pixel. It shifts nothing at any ratio."""
    if size == new_size:
        return eye_array(size, format="csr")
    half = size / new_size / 2

    def mean_tent(offset: np.ndarray) -> np.ndarray:
        low, high = (offset - half).clip(-1, 1), (offset + half).clip(-1, 1)
        return high - low - (high * np.abs(high) - low * np.abs(low)) / 2

    return filter_matrix(size, _pixel_centres(new_size, 2 * half), half + 1, mean_tent, edge)


def gaussian_matrix(size: int, sigma: float, radius: int, edge: Edge) -> csr_array:
    """A Gaussian blur of `2 * radius + 1` taps."""
    return filter_matrix(
        size, np.arange(size), radius, lambda d: np.exp(-0.5 * (d / sigma) ** 2), edge
    )


def traced_gaussian_matrix(
    size: int, sigma: Array, radius: Array | int, most: int, edge: Edge
) -> Array:
    """`gaussian_matrix` as a dense array, for a traced `sigma` and a `radius` of up to `most`."""
    # Row i says which samples stand at position i − most, by the rule for the edge.
    places = np.arange(-most, size + most)
    extended = filter_matrix(
        size, places, 0, np.ones_like, "zero" if edge == "drop" else edge
    ).tocoo()

    def taps(offset: Array) -> Array:
        reached = jnp.abs(offset) <= jnp.minimum(radius, most)
        return jnp.where(reached, jnp.exp(-0.5 * (offset / sigma) ** 2), 0)

    weights = (
        taps(jnp.subtract(places[extended.row, None], jnp.arange(size))) * extended.data[:, None]
    )
    matrix = jax.ops.segment_sum(weights, extended.col, size).T
    whole = taps(jnp.arange(-most, most + 1)).sum()
    return matrix / (matrix.sum(1, keepdims=True) if edge == "drop" else whole)


def apply_filters(
    x: Array, rows: csr_array | Array, columns: csr_array | Array, *, axis: int = -2
) -> Array:
    """Filter `axis` by `rows` and the axis after it by `columns`. The result is floating."""
    axis %= x.ndim
    return apply_filter(apply_filter(x, rows, axis), columns, axis + 1)


def apply_filter(x: Array, matrix: csr_array | Array, axis: int) -> Array:
    """Filter one axis, counted from the first."""
    dtype = jnp.result_type(x.dtype, jnp.float32)
    if isinstance(matrix, Array):
        product = jnp.tensordot(
            x.astype(dtype), matrix.astype(dtype), (axis, 1), precision="highest"
        )
        return jnp.moveaxis(product, -1, axis)
    counts = np.diff(matrix.indptr)
    taps = int(counts.max())
    is_diagonal = (counts == 1).all() and np.array_equal(matrix.indices, np.arange(x.shape[axis]))
    if is_diagonal and (matrix.data == 1).all():
        return x.astype(dtype)
    if x.shape[axis] <= min(_DENSE_ADVANTAGE * taps, 1024):
        return apply_filter(x, jnp.asarray(matrix.toarray(), dtype), axis)

    tap = np.arange(taps)[:, None]
    entry = matrix.indptr[:-1] + np.minimum(tap, counts - 1)
    index = jnp.asarray(matrix.indices[entry], jnp.int32)
    weight = jnp.asarray(matrix.data[entry] * (tap < counts), dtype)

    def term(i: Array | int) -> Array:
        samples = x.at[(slice(None),) * axis + (index[i],)].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )
        return samples.astype(dtype) * weight[i].reshape(-1, *[1] * (x.ndim - axis - 1))

    if taps <= _UNROLLED_TAPS:
        return sum(map(term, range(1, taps)), term(0))
    return lax.fori_loop(1, taps, lambda i, total: total + term(i), term(0))


def _pixel_centres(count: int, step: float) -> np.ndarray:
    return (np.arange(count) + 0.5) * step - 0.5


def _tent(offset: np.ndarray) -> np.ndarray:
    return np.maximum(1 - np.abs(offset), 0)


def _keys(offset: np.ndarray, a: float = -0.5) -> np.ndarray:
    d = np.abs(offset)
    return np.select(
        [d <= 1, d < 2], [((a + 2) * d - a - 3) * d * d + 1, a * (d - 1) * (d - 2) ** 2]
    )
