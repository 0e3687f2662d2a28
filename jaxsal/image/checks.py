"""The checks that every block runs on the pixels, images and maps that it is given."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxsal.errors import require
from jaxsal.hardware import on_cpu

# Resampling overshoots a little.
_LOWEST, _HIGHEST = -0.01, 1.01
# [..., a, b, 3] is taken for RGB, and not for maps three pixels wide, if a and b are this long.
_SMALLEST_RGB = 8


def is_known(*values: Any) -> bool:
    """Whether these are plain values, which can be checked now, and not traced ones."""
    return not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def is_on_host(values: Any) -> bool:
    """Whether an array's values can be read without waiting for an accelerator and copying them."""
    return is_known(values) and (on_cpu() or not isinstance(values, jax.Array))


def checked_pixels(images: Any) -> Any:
    """RGB [..., height, width, 3] as it is if it is uint8 or uint16, and otherwise as floats.

    Other values must lie in [0, 1]. Where they do not, known ones are refused, and a traced image
    becomes NaN. A NumPy array stays on the host.
    """
    images = images if isinstance(images, jax.Array) else np.asarray(images)
    require(
        images.ndim >= 3 and images.shape[-1] == 3 and images.size and images.dtype.kind in "biufV",
        f"expected RGB of shape [..., height, width, 3], not {images.dtype} {list(images.shape)}",
    )
    if images.dtype in (np.uint8, np.uint16):
        return images
    if not jnp.issubdtype(images.dtype, jnp.floating):
        images = images.astype(np.float32)
    if isinstance(images, jax.core.Tracer):
        fits = ((images > _LOWEST) & (images < _HIGHEST)).all((-3, -2, -1), keepdims=True)
        return jnp.where(fits, images, jnp.nan)
    # On a CPU, XLA's minimum and maximum skip NaN at some sizes; NumPy reads the same memory.
    values = np.asarray(images) if on_cpu() else images
    # A known array may be a constant inside someone's jit.
    with jax.ensure_compile_time_eval():
        low, high = float(values.min()), float(values.max())
    require(
        low > _LOWEST and high < _HIGHEST,
        f"pixels must be uint8, uint16, or floats in [0, 1]; these run from {low:g} to {high:g}",
    )
    return images


def nan_for_bad_pixels(maps: Array, images: Array, *, jointly: bool = False) -> Array:
    """The maps, with NaN for each image that `checked_pixels` made NaN; `jointly`, for all."""
    bad = jnp.isnan(images[..., :1, :1, 0])
    return jnp.where(bad.any() if jointly else bad, jnp.nan, maps)


def check_image(image: Any) -> None:
    """Refuse what is not [..., height, width, channels]."""
    require(
        image.ndim >= 3 and image.size,
        f"expected [..., height, width, channels], not {list(image.shape)}; "
        "give a map a channel axis with map[..., None]",
    )


def checked_maps(
    *maps: ArrayLike, weights: ArrayLike | None = None, tiles: bool = False
) -> list[Array]:
    """Real maps [..., height, width] of one size, whose batch axes broadcast, as JAX arrays.

    Only shapes and types are checked, so under `jit` this costs nothing at run time.

    Args:
        maps: the maps.
        weights: pixel weights, which must broadcast against the maps. They are not returned.
        tiles: whether these are grids of tiles, which often have only one or three columns.
    """
    arrays = [jnp.asarray(values) for values in maps]
    for array in arrays:
        shape = list(array.shape)
        require(
            array.ndim >= 2 and array.size and array.dtype.kind != "c",
            f"expected real, non-empty maps [..., height, width], not {array.dtype} {shape}",
        )
        require(
            not _has_channels(array.shape, tiles),
            f"expected maps [..., height, width], but {shape} ends in a channel axis; "
            + ("drop it with map[..., 0]" if shape[-1] == 1 else "merge it with map.mean(-1)"),
        )
    shapes = [array.shape for array in arrays]
    listed = ", ".join(str(list(shape)) for shape in shapes)
    require(
        len({shape[-2:] for shape in shapes}) == 1,
        f"maps must share their last two axes: {listed}; see image.resize_map",
    )
    whole = _broadcast(*shapes)
    require(whole, f"the maps' batch axes must be equal, or broadcast: {listed}")
    if weights is not None:
        given = jnp.shape(jnp.asarray(weights))
        is_image = len(given) > len(whole) and given[-1] == 1 and given[-3:-1] == whole[-2:]
        require(
            all(given) and _broadcast(whole, given)[-2:] == whole[-2:] and not is_image,
            f"weights {list(given)} do not broadcast against maps {list(whole)}; "
            "pass [height, width], or [height, 1] for one weight a row",
        )
    return arrays


def checked_weights(weights: ArrayLike | None) -> Any:
    """The weights as they are. Negative ones are refused on the host, and give NaN elsewhere."""
    if weights is not None and is_on_host(weights):
        require(not (np.asarray(weights) < 0).any(), "weights must be 0 or more; 0 masks a pixel")
    return weights


def checked_sigma(sigma: ArrayLike) -> Any:
    """A blur's width as a positive float. A traced one that is not positive becomes NaN."""
    require(jnp.ndim(sigma) == 0, "sigma must be one number; for one an image, use jax.vmap")
    if not is_known(sigma):
        return jnp.where(jnp.asarray(sigma) > 0, sigma, jnp.nan)
    width = float(np.asarray(sigma))
    require(0 < width < np.inf, f"sigma must be positive and finite, not {sigma}")
    return width


def are_finite(*maps: Array) -> Array:
    """For each example, whether its maps hold neither NaN nor infinity.

    Arithmetic alone does not carry NaN: on a CPU, XLA's minimum and maximum skip it at some sizes.
    """
    # x − x is 0 or NaN, and a sum is several times faster than `all`.
    return sum(((values - values).sum((-2, -1)) for values in maps), jnp.zeros(())) == 0


def _has_channels(shape: tuple[int, ...], tiles: bool) -> bool:
    if len(shape) < 3 or (tiles and len(shape) == 3):
        return False
    if shape[-1] == 1:
        return shape[-2] > 1 and (len(shape) > 3 or shape[-3] > 1)
    return shape[-1] == 3 and min(shape[-3:-1]) >= _SMALLEST_RGB


def _broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The common shape, or () if there is none."""
    try:
        return jnp.broadcast_shapes(*shapes)
    except ValueError:
        return ()
