"""The one shape that every model takes for prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxsal.io.images import Shape, read_image, resize_pixels
from jaxsal.settings import Projection

Outputs = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Predictor:
    """`apply(weights, images)` maps RGB [..., h, w, 3] to named maps at the model's resolution.

    Attributes:
        outputs: the maps' names: the final one first, then stages and baselines.
        input_shape: what an image is resized to beforehand; None leaves it as it is.
        apply_jointly: for a flat model, the final maps of views that should share one scale.
    """

    projection: Projection
    outputs: tuple[str, ...]
    input_shape: Shape | None
    weights: Any
    apply: Callable[[Any, Array], Outputs]
    apply_jointly: Callable[[Any, Array], Array] | None = None

    def read(self, image: Path | np.ndarray) -> np.ndarray:
        """The pixels that the model is shown."""
        if isinstance(image, Path):
            return read_image(image, self.input_shape)
        if self.input_shape is None:
            return image
        if image.dtype == np.uint8:
            return resize_pixels(image, self.input_shape)
        planes = [resize_pixels(plane, self.input_shape) for plane in np.moveaxis(image, -1, 0)]
        return np.stack(planes, axis=-1)

    def maps(self, image: Path | np.ndarray) -> dict[str, np.ndarray]:
        """The model's maps of one image, in the order of `outputs`."""
        results = self.apply(self.weights, jax.device_put(self.read(image)))
        return {name: np.asarray(results[name]) for name in self.outputs}
