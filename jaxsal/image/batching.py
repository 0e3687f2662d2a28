"""Running a function of one image over any batch axes."""

from collections.abc import Callable
from typing import Any

from jax import Array, lax

from jaxsal.hardware import on_cpu


def over_images(function: Callable[[Array], Array], images: Array, *, together: int = 30) -> Array:
    """Map `function` over the leading axes of [..., height, width, channels]."""
    results = over_examples(function, images.reshape(-1, *images.shape[-3:]), together)
    return results.reshape(images.shape[:-3] + results.shape[1:])


def over_examples(function: Callable[[Array], Any], batch: Array, together: int = 30) -> Any:
    """A GPU takes `together` at a time. A CPU takes one, whose work then stays in its cache."""
    return lax.map(function, batch, batch_size=None if on_cpu() else min(together, len(batch)))
