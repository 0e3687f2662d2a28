"""Any Python function of one image as a flat model."""

import threading
import warnings
from functools import partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsal.choices import MapValues
from jaxsal.errors import require
from jaxsal.image import resize_map
from jaxsal.io.resizing import resize_pixels
from jaxsal.io.values import linear
from jaxsal.nn.model import Model
from jaxsal.usercode import Function, blamed_on

_NAME = "the model's function"
_one_at_a_time = threading.RLock()


def on_host(function: Function) -> Function:
    """Mark a model's function as one that JAX cannot trace, such as PyTorch code.

    Only `jaxsal.load` under `jit` or `vmap` needs this. It then calls back to the host, and has
    no gradient.

    Args:
        function: from a NumPy array of float32 RGB [height, width, 3] in [0, 1] to a map.

    Returns:
        The same function, marked.
    """

    @wraps(function)
    def marked(image: np.ndarray) -> Any:
        return function(image)

    vars(marked)["runs_on_host"] = True
    return marked


class FunctionModel(Model):
    compiler_options = None

    def __init__(self, function: Function, values: MapValues):
        self.label, self.settings = "function", None
        self._eager = partial(_eager, function, values)
        self._traced = (
            None if hasattr(function, "runs_on_host") else partial(_traced, function, values)
        )

    def forward(self, images: Array) -> Array:
        if not isinstance(images, jax.core.Tracer):
            return jax.device_put(self._eager(images))
        if self._traced:
            try:
                return jax.vmap(self._traced)(images)
            except jax.errors.TracerArrayConversionError as error:
                warnings.warn(
                    f"{_NAME} hands a traced array to NumPy, so it runs on the host, without a "
                    f"gradient; if that is meant, wrap it in jaxsal.on_host. {error}",
                    stacklevel=2,
                )
        result = jax.ShapeDtypeStruct(images.shape[:-1], jnp.float32)
        return jax.pure_callback(self._eager, result, images, vmap_method="expand_dims")


def _eager(function: Function, kind: MapValues, images: Any) -> np.ndarray:
    maps = []
    for image in np.asarray(images, np.float32).reshape(-1, *images.shape[-3:]):
        with _one_at_a_time, blamed_on(f"{_NAME} failed"):
            result = function(image.copy())
            result = result.detach().cpu() if hasattr(result, "detach") else result
            values = _one_map(np.asarray(result, np.float32))
        require((values < np.inf).all(), f"{_NAME} gave NaN or infinite values")
        maps.append(resize_pixels(linear(values, kind, f"the map of {_NAME}"), image.shape[:2]))
    return np.reshape(maps, images.shape[:-1])


def _traced(function: Function, kind: MapValues, image: Array) -> Array:
    values = linear(_one_map(jnp.asarray(function(image))), kind, f"the map of {_NAME}")
    return resize_map(values, (image.shape[0], image.shape[1]))


def _one_map(values: Any) -> Any:
    values = values if values.ndim == 2 else values.squeeze()
    require(values.ndim == 2, f"{_NAME} gave shape {list(values.shape)}, not [h, w]")
    return values
