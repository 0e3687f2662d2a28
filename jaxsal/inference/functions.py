"""Any Python function of one image as a flat model."""

import importlib
import re
import runpy
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsal.errors import InputError, first_line, require
from jaxsal.image import resize_map, to_float
from jaxsal.image.batching import over_images
from jaxsal.inference.predictor import Outputs, Predictor
from jaxsal.io.images import resize_pixels

Function = Callable[[Any], Any]

_SOURCE = re.compile(r"(.+\.py|[A-Za-z_][\w.]+):([\w.<>]+)")
_handed_over: dict[str, Function] = {}


def names_a_function(source: object) -> bool:
    """Whether `source` is FILE.py:NAME or MODULE:NAME."""
    return isinstance(source, str) and bool(_SOURCE.fullmatch(source))


def name_function(function: Function) -> str:
    """A name for settings to hold, under which this process finds the function again."""
    name = f"function:{getattr(function, '__qualname__', type(function).__name__)}"
    _handed_over[name] = function
    return name


def find_function(source: str) -> Function:
    """Import the user's code. Never call this with a name that came from a checkpoint."""
    return _handed_over.get(source) or _imported(source)


def function_predictor(function: Function) -> Predictor:
    """`function` takes float32 RGB [h, w, 3] in [0, 1], and gives a map of any size and scale."""
    one_at_a_time = threading.Lock()

    def on_host(images: Any) -> np.ndarray:
        maps = []
        for image in np.asarray(images).reshape(-1, *images.shape[-3:]):
            with one_at_a_time:
                maps.append(_checked(function, image))
        return np.reshape(maps, images.shape[:-1])

    def traced(image: Array) -> Array:
        values = resize_map(jnp.squeeze(function(image)), (image.shape[0], image.shape[1]))
        return values - values.min().clip(max=0)

    def apply(_weights: None, images: Array) -> Outputs:
        images = to_float(images)
        if not isinstance(images, jax.core.Tracer):
            return {"function": jax.device_put(on_host(images))}
        try:
            return {"function": over_images(traced, images)}
        except Exception:  # Code that is not JAX's fails on a tracer in any way.
            result = jax.ShapeDtypeStruct(images.shape[:-1], jnp.float32)
            return {
                "function": jax.pure_callback(on_host, result, images, vmap_method="expand_dims")
            }

    return Predictor("flat", ("function",), None, None, apply, has_any_scale=True)


def _checked(function: Function, image: np.ndarray) -> np.ndarray:
    try:
        result = function(image.copy())
        result = result.detach().cpu() if hasattr(result, "detach") else result
        values = np.squeeze(np.asarray(result, np.float32))
    except Exception as error:
        reason = f"{type(error).__name__}: {first_line(error)}"
        raise InputError(f"the model's function failed: {reason}") from error
    require(values.ndim == 2, f"the model's function gave shape {list(values.shape)}, not [h, w]")
    require(np.isfinite(values).all(), "the model's function gave NaN or infinite values")
    return resize_pixels(values - min(values.min(), 0), image.shape[:2])


@cache
def _imported(source: str) -> Function:
    place, name = source.rsplit(":", 1)
    require(not place.endswith(".py") or Path(place).is_file(), f"no such file: {place}")
    try:
        found = (
            runpy.run_path(place) if place.endswith(".py") else vars(importlib.import_module(place))
        )
    except Exception as error:  # It is the user's own code.
        raise InputError(f"{place}: {type(error).__name__}: {first_line(error)}") from None
    require(callable(found.get(name)), f"{place} has no function {name}")
    return found[name]
