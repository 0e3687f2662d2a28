"""Boolean Map Saliency (Zhang and Sclaroff 2016), with the released program's defaults."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Num, UInt8, UInt32

from jaxsal.image import dilate, median3, reconstruct, resize, rgb_to_lab, to_float
from jaxsal.image.batching import over_images
from jaxsal.image.checks import checked_pixels, nan_for_bad_pixels
from jaxsal.image.filters import apply_filters, gaussian_matrix, resize_matrix
from jaxsal.image.scaling import PIXELS, safe_divide, stretched

_WORKING_SIDE = 400
_STEP = 8


def bms(
    image: Num[ArrayLike, "*batch h w 3"], *, jointly: bool = False
) -> Float[Array, "*batch h w"]:
    """Boolean Map Saliency (Zhang and Sclaroff 2016). It thresholds, so its gradient is 0.

    Args:
        image: RGB, [..., height, width, 3]: uint8, uint16, or floats in [0, 1]. Other values are
            refused, or give a NaN map if they are traced.
        jointly: whether the batch shows views of one scene. It is then scaled as a whole, so that
            an empty view stays dark.

    Returns:
        Float32 maps in [0, 1], [..., height, width]. As in the original, the maximum may be below
        1.
    """
    return _bms(checked_pixels(image), jointly)


@partial(jax.jit, static_argnums=1)
def _bms(image: Array, jointly: bool) -> Array:
    image = to_float(image)
    attention = over_images(lambda one: _attention(_whitened(one)), image)
    levels = _to_bytes(stretched(attention, None if jointly else PIXELS))
    filters = [
        resize_matrix(working, side, "linear", antialias=False)
        @ gaussian_matrix(working, 9, 18, "reflect")
        for working, side in zip(levels.shape[-2:], image.shape[-3:-1], strict=True)
    ]

    def finish(one: Array) -> Array:
        return apply_filters(dilate(one[..., 0], 4), *filters) / 255

    return nan_for_bad_pixels(over_images(finish, levels[..., None]), image, jointly=jointly)


def _whitened(image: Float[Array, "h w 3"]) -> UInt8[Array, "3 small_h small_w"]:
    """The principal components of the colours in CIELab."""
    height, width = (max(_WORKING_SIDE * n // max(image.shape[:2]), 2) for n in image.shape[:2])
    small = _to_bytes(resize(image, (height, width), method="area"))
    # The original hands BGR to an RGB conversion; its maps depend on that.
    lab = jnp.rint(rgb_to_lab(small[..., ::-1]) * jnp.array([2.55, 1, 1])).reshape(-1, 3).T
    centred = lab - lab.mean(axis=1, keepdims=True)
    _, axes = jnp.linalg.eigh(jnp.matmul(centred, centred.T, precision="highest"))
    # An eigenvector's sign is arbitrary, and would shift the thresholds from device to device.
    axes *= jnp.sign(axes[jnp.abs(axes).argmax(axis=0), jnp.arange(3)])
    components = jnp.matmul(axes.T, centred, precision="highest").reshape(3, height, width)
    return median3(_to_bytes(stretched(components, tolerance=0.1)))


def _attention(features: UInt8[Array, "3 h w"]) -> Float[Array, "h w"]:
    """The sum, over thresholds, of the dilated regions that do not touch the border."""
    flooded = reconstruct(jnp.concatenate([features, ~features]))
    lowest = features.min(PIXELS, keepdims=True)
    own, sunk, raised = (_below(x, lowest) for x in (features, flooded[:3], ~flooded[3:]))
    masks = dilate(jnp.concatenate([own & ~sunk, raised & ~own]), 3, lax.bitwise_or)
    weights = safe_divide(jnp.ones(()), jnp.sqrt(_areas(masks)))
    # What each value of each byte of a mask adds: one look-up serves eight thresholds.
    bits = (jnp.arange(256)[:, None] >> jnp.arange(8)) & 1
    table = (weights[:, :, None] * bits).sum(-1)
    terms = (
        table[plane, byte].at[(masks[plane] >> 8 * byte) & 255].get(mode="promise_in_bounds")
        for plane, byte in np.ndindex(6, 4)
    )
    return reduce(jnp.add, terms)


def _areas(masks: UInt32[Array, "6 h w"]) -> Float[Array, "6 4 8"]:
    """How many pixels have each bit of each byte set. A word holds four counters of up to 255."""
    flat = masks.reshape(6, -1)
    runs = jnp.pad(flat, [(0, 0), (0, -flat.shape[1] % 250)]).reshape(6, 250, -1)
    bit = jnp.arange(8, dtype=jnp.uint32)[:, None]

    def add(run: Array, counters: Array) -> Array:
        return counters + ((runs[:, run, None] >> bit) & 0x01010101)

    counters = lax.fori_loop(0, 250, add, jnp.zeros_like(runs, shape=(6, 8, runs.shape[-1])))
    return ((counters[:, None] >> 8 * bit[:4, None]) & 255).astype(jnp.float32).sum(-1)


def _below(levels: UInt8[Array, "3 h w"], lowest: Array) -> UInt32[Array, "3 h w"]:
    """All the Boolean maps at once: bit i says that threshold i lies below the pixel."""
    count = ((levels - lowest).astype(jnp.uint32) + _STEP - 1) // _STEP
    return (jnp.uint32(1) << count) - 1


def _to_bytes(values: Array) -> Array:
    return jnp.rint(255 * values).astype(jnp.uint8)
