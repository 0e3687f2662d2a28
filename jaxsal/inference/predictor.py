"""The one shape that every model takes for prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxsal.io.images import Shape, read_image, resize_pixels
from jaxsal.io.panoramas import read_panorama
from jaxsal.settings import Projection, Target

Outputs = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Predictor:
    """`apply(weights, images)` maps RGB [..., h, w, 3] to named maps at the model's resolution.

    Attributes:
        outputs: the maps' names: the final one first, then stages and baselines.
        input_shape: what an image is resized to beforehand; None leaves it as it is.
        apply_jointly: for a flat model, the final maps of views that should share one scale.
        scores: for a flat model, log saliency of square views, without a centre prior.
        on_sphere: for a model with a sphere pipeline for each target, that pipeline.
        has_any_scale: whether its maps need stretching to [0, 1] before they are fused.
        has_own_prior: whether it learned its latitude prior, so that no other target applies.
    """

    projection: Projection
    outputs: tuple[str, ...]
    input_shape: Shape | None
    weights: Any
    apply: Callable[[Any, Array], Outputs]
    apply_jointly: Callable[[Any, Array], Array] | None = None
    scores: Callable[[Any, Array], Array] | None = None
    on_sphere: Callable[[Target], "Predictor"] | None = None
    has_any_scale: bool = False
    has_own_prior: bool = False

    def read(self, image: Path | np.ndarray) -> np.ndarray:
        """The pixels that the model is shown."""
        if isinstance(image, Path):
            if self.projection == "sphere" and self.input_shape:
                return read_panorama(image, self.input_shape, extend=True)
            return read_image(image, self.input_shape)
        if self.input_shape is None or self.input_shape == image.shape[:2]:
            return image
        if image.dtype == np.uint8:
            return resize_pixels(image, self.input_shape)
        planes = [resize_pixels(plane, self.input_shape) for plane in np.moveaxis(image, -1, 0)]
        return np.stack(planes, axis=-1)

    def maps(self, image: Path | np.ndarray) -> dict[str, np.ndarray]:
        """The model's maps of one image, in the order of `outputs`."""
        results = self.apply(self.weights, jax.device_put(self.read(image)))
        return {name: np.asarray(results[name]) for name in self.outputs}
