"""The last step of every prediction: a map of any size and scale becomes a density."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsal import sphere
from jaxsal.choices import Projection
from jaxsal.image import resize_map
from jaxsal.image.scaling import PIXELS
from jaxsal.io.resizing import Shape, fit_map
from jaxsal.sphere.area import row_areas


def finished(
    maps: Any, shape: Shape, projection: Projection, covered: np.ndarray | None = None
) -> Any:
    """Flat it sums to 1, and on the sphere it integrates to 1, over the part that is `covered`.

    One NumPy map stays on the host, where no size costs a compile. JAX's may have batch axes.
    """
    finish = _finished if isinstance(maps, np.ndarray) else _finished_on_device
    return finish(maps, shape, projection, covered)


def _finished(maps: Any, shape: Shape, projection: Projection, covered: Any) -> Any:
    xp, resize, exact = (
        (np, fit_map, np.float64) if isinstance(maps, np.ndarray) else (jnp, _resized, jnp.float32)
    )

    def or_even(values: Any, even: Any) -> Any:
        """A model that sees nothing, as in a blank image, says that any place is as likely."""
        return xp.where(values.any(PIXELS, keepdims=True), values, even)

    # A new array from here on, which NumPy may then change in place.
    maps = resize(or_even(maps.astype(np.float32), np.float32(1)), shape, projection)
    if covered is not None:
        maps = or_even(maps * covered, covered)
    areas = row_areas(shape) if projection == "sphere" else 1
    maps /= (maps.sum(-1).astype(exact) * areas).sum(-1)[..., None, None].astype(np.float32)
    return maps


def _resized(maps: jax.Array, shape: Shape, projection: Projection) -> jax.Array:
    if projection == "flat":
        return resize_map(maps, shape)
    return sphere.rotate_erp(maps[..., None], shape=shape)[..., 0]


_finished_on_device = jax.jit(_finished, static_argnums=(1, 2))
