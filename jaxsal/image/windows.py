"""Overlapping windows on an image, and the seamless blend of their maps.

NumPy arrays stay on the host, where no size costs a compile.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array


def border_window(height: int, width: int) -> np.ndarray:
    """Weights that fall as a cosine from an image's centre to its border."""
    rows, columns = (np.sin((np.arange(n) + 0.5) * (np.pi / n)) for n in (height, width))
    return np.outer(rows, columns).astype(np.float32)


def blend_weights(height: int, width: int) -> np.ndarray:
    """Flattened by a root, so that windows which overlap average out each other's errors."""
    return np.cbrt(border_window(height, width))


def blended(maps: Any, added: Callable[[Any], Any]) -> Any:
    """At each pixel, a weighted mean of the windows' maps [..., windows, h, w] that cover it.

    `added` lays [..., windows, h, w, channels] in their places, and sums them.
    """
    xp = _library(maps)
    weights = xp.broadcast_to(blend_weights(*maps.shape[-2:]), maps.shape)
    total = added(xp.stack([maps * weights, weights], axis=-1))
    return total[..., 0] / total[..., 1]


def split_strip(images: Any, shape: tuple[int, int]) -> list[Any]:
    """Windows of `shape` along the longer side of [..., h, w, c], each half over the last."""
    height, width = shape
    return [
        images[..., top : top + height, left : left + width, :]
        for top in range(0, images.shape[-3] - height + 1, height // 2)
        for left in range(0, images.shape[-2] - width + 1, width // 2)
    ]


def strip_map(read: Callable[[Any], Array], images: Any, shape: tuple[int, int]) -> Array:
    """The map of images [n, h, w, c], from the log maps that `read` gives of their windows."""
    if isinstance(images, jax.core.Tracer):
        windows = jnp.stack(split_strip(images, shape), 1)
        logs: Any = read(windows.reshape(-1, *windows.shape[2:]))
        logs = logs.reshape(windows.shape[:2] + logs.shape[1:])
    else:  # A window at a time, so that one program serves every length.
        parts = [read(window) for window in split_strip(np.asarray(images), shape)]
        logs = (jnp if isinstance(parts[0], jax.core.Tracer) else np).stack(parts, 1)
    is_tall = images.shape[1] > shape[0]
    whole = blended(logs, _overlapped) if is_tall else blended(logs.mT, _overlapped).mT
    return jax.device_put(_library(whole).exp(whole - whole.max((1, 2), keepdims=True)))


def _overlapped(windows: Any) -> Any:
    xp = _library(windows)
    first, second = xp.split(windows, 2, axis=2)
    none = xp.zeros_like(first[:, :1])
    halves = xp.concatenate([first, none], 1) + xp.concatenate([none, second], 1)
    return rearrange(halves, "n halves h w c -> n (halves h) w c")


def _library(array: Any) -> Any:
    return np if isinstance(array, np.ndarray) else jnp
