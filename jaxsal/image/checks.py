"""The one check of pixels, which every function that takes an RGB image goes through."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsal.errors import require

# Resampling overshoots a little.
_LOWEST, _HIGHEST = -0.01, 1.01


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
    # A known array may be a constant inside someone's jit.
    with jax.ensure_compile_time_eval():
        low, high = float(images.min()), float(images.max())
    require(
        low > _LOWEST and high < _HIGHEST,
        f"pixels must be uint8, uint16, or floats in [0, 1]; these run from {low:g} to {high:g}",
    )
    return images
