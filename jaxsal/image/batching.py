"""Running a function of one image over any batch axes."""

from collections.abc import Callable

from jax import Array, lax

from jaxsal.hardware import on_cpu


def over_images(function: Callable[[Array], Array], images: Array, *, together: int = 30) -> Array:
    """Map `function` over the leading axes of [..., height, width, channels].

    A GPU takes `together` images at a time. A CPU takes one, whose work then stays in its cache.
    """
    flat = images.reshape(-1, *images.shape[-3:])
    batch = None if on_cpu() else min(together, len(flat))
    results = lax.map(function, flat, batch_size=batch)
    return results.reshape(images.shape[:-3] + results.shape[1:])
