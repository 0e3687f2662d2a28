"""Bilinear and nearest-neighbour gathers, and the shrinking that antialiases them."""

from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array, lax
from jax.typing import DTypeLike

from jaxsal.errors import require
from jaxsal.hardware import on_cpu
from jaxsal.image.checks import check_image
from jaxsal.image.filters import Edge, apply_filter, shrink_matrix
from jaxsal.sphere.coordinates import Shape
from jaxsal.sphere.lookups import AnyLookup, Lookup, Nearest

_ALIGNMENT = 64
_HUGE_BYTES = 2**25
_SLACK = 1.25  # How far a shrunk image's pixel pitch may be from the one asked for.
_LARGEST_BLOCK = 16  # Whose bytes add up within 16 bits.


@partial(jax.jit, static_argnames=("axes", "dtype"))
def gather(source: Array, lookup: AnyLookup, *, axes: int, dtype: DTypeLike) -> Array:
    """Sample `source`, whose `axes` axes before the channels are the pixels."""
    # Without the barrier XLA folds constant lookups, slowly, at compile time.
    lookup = lax.optimization_barrier(lookup)
    *batch, channels = source.shape[: -axes - 1] + source.shape[-1:]
    pixels = source.reshape(*batch, -1, channels)
    if isinstance(lookup, Nearest):
        result = _take(pixels, lookup.pixel)
    elif isinstance(lookup, Lookup):
        result = _interpolate([_take(pixels, index) for index in lookup.corners], lookup, dtype)
    else:
        (first,), width = lookup.blocks.corners, source.shape[-2]
        count = pixels.shape[-2] - width - 1
        shifted = [pixels[..., i : i + count, :] for i in (0, 1, width, width + 1)]
        result = _interpolate([_take(view, first) for view in shifted], lookup.blocks, dtype)
        patches = gather(source, lookup.patches, axes=axes, dtype=dtype)
        flat = result.reshape(*batch, -1, channels).at[..., lookup.patched, :]
        patched = flat.set(patches, mode="promise_in_bounds", unique_indices=True)
        result = (
            patched.reshape(result.shape) if lookup.order is None else _take(patched, lookup.order)
        )
    if lookup.inside is None:
        return result
    return jnp.where(lookup.inside[..., None], result, jnp.zeros((), dtype))


def cast(values: Array, dtype: DTypeLike) -> Array:
    """Convert interpolated values back, rounding for integer types."""
    if values.dtype == dtype:
        return values
    if dtype == jnp.uint8 and values.dtype == jnp.float32:
        # Adding 2²³ leaves the rounded value in the low bits, without a saturating conversion.
        return lax.bitcast_convert_type(values + 2.0**23, jnp.int32).astype(dtype)
    return (values if jnp.issubdtype(dtype, jnp.floating) else jnp.rint(values)).astype(dtype)


def shrink(image: Array, limit: Shape, *, columns: Edge = "extrapolate") -> Array:
    """Average an image down to about `limit`. It becomes floats, or may stay uint8.

    Means of whole blocks of pixels cost next to nothing, so they do all that they can.
    """
    factors = tuple(map(_block_side, image.shape[-3:-1], limit))
    image = image if factors == (1, 1) else _block_means(image, *factors)
    # A pass each, or XLA would work out the rows again for every tap of the columns.
    for axis, length, edge in ((-3, limit[0], "extrapolate"), (-2, limit[1], columns)):
        if image.shape[axis] > _SLACK * length:
            image = _shrunk(image, axis, length, edge)
    return image


def as_image(image: Any) -> Array:
    """An array of shape [..., height, width, channels], on the device."""
    if not isinstance(image, Array):
        image = _to_device(np.asarray(image))
    check_image(image)
    return image


def _to_device(array: np.ndarray) -> Array:
    narrowed = jax.dtypes.canonicalize_dtype(array.dtype)
    if array.dtype.kind in "iu" and narrowed != array.dtype:
        require(
            (array.astype(narrowed) == array).all(),
            f"these {array.dtype} values do not fit in {narrowed}; use jax.enable_x64()",
        )
    if array.nbytes >= _HUGE_BYTES and on_cpu():
        # JAX adopts an aligned array as it is, and NumPy's huge pages fill faster than JAX's own.
        raw = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
        aligned = np.ndarray(array.shape, array.dtype, raw, -raw.ctypes.data % _ALIGNMENT)
        aligned[...] = array
        array = aligned
    return jax.device_put(array)


def _take(pixels: Array, index: Array) -> Array:
    return pixels.at[..., index, :].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _interpolate(corners: list[Array], lookup: Lookup, dtype: DTypeLike) -> Array:
    exact = jnp.result_type(corners[0].dtype, jnp.float32)
    top_left, top_right, bottom_left, bottom_right = (corner.astype(exact) for corner in corners)
    across, down = lookup.across[..., None], lookup.down[..., None]
    top = top_left + (top_right - top_left) * across
    bottom = bottom_left + (bottom_right - bottom_left) * across
    return cast(top + (bottom - top) * down, dtype)


def _block_side(length: int, limit: int) -> int:
    most = min(int(_SLACK * length / limit), _LARGEST_BLOCK)
    return max((side for side in range(2, most + 1) if length % side == 0), default=1)


@partial(jax.jit, static_argnums=(1, 2))
def _block_means(image: Array, height: int, width: int) -> Array:
    is_bytes, area = image.dtype == jnp.uint8, height * width
    wide = jnp.uint16 if is_bytes else jnp.result_type(image, jnp.float32)
    sums = _added(rearrange(image, "... (h y) w c -> ... h y (w c)", y=height), wide)
    sums = _added(rearrange(sums, "... (w x c) -> ... w x c", x=width, c=image.shape[-1]), wide)
    return ((sums + area // 2) // area).astype(jnp.uint8) if is_bytes else sums / area


def _added(parts: Array, dtype: DTypeLike) -> Array:
    """Along the last axis but one. On a CPU this is several times faster than a reduction."""
    return reduce(jnp.add, (parts[..., index, :].astype(dtype) for index in range(parts.shape[-2])))


@partial(jax.jit, static_argnums=(1, 2, 3))
def _shrunk(image: Array, axis: int, length: int, edge: Edge) -> Array:
    return apply_filter(image, shrink_matrix(image.shape[axis], length, edge), axis % image.ndim)
