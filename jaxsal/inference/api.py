"""`jaxsal.predict` and `jaxsal.load`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxsal import sphere
from jaxsal.errors import require
from jaxsal.image import resize_map, to_unit_sum
from jaxsal.inference.framing import SPHERE_WIDTH, Framing, choose_framing
from jaxsal.inference.named import DEFAULT_MODEL, ModelSource, get_predictor
from jaxsal.io.images import Shape
from jaxsal.settings import Projection, Target


def predict(
    image_or_path: ArrayLike | str | Path,
    *,
    model: ModelSource = DEFAULT_MODEL,
    projection: Projection | Literal["auto"] = "auto",
    target: Target | None = None,
    sphere_width: int = SPHERE_WIDTH,
    base: ModelSource | None = None,
) -> np.ndarray:
    """Where people look in one image, as a float32 density [height, width].

    A flat map has the image's size and sums to 1. A sphere map is at most `sphere_width` wide
    and holds density per steradian: times `sphere.area_weights`, it sums to 1.

    Args:
        image_or_path: a file, or [height, width, 3] RGB as unsigned integers or floats in [0, 1].
        model: a model's name, a run's folder, one step in it, an exported file, or a function from
            float32 RGB [height, width, 3] in [0, 1] to a map.
        projection: "auto" goes by GPano metadata, and then takes a 2:1 image for a panorama.
        target: on the sphere, "gaze" (the default) or "head" direction.
        base: the function that a fusion checkpoint was trained over, if it was.
    """
    image = Path(image_or_path) if isinstance(image_or_path, str | Path) else _rgb(image_or_path)
    if projection == "auto" and get_predictor(model, base=base).projection == "sphere":
        projection = "sphere"
    framing = choose_framing(image, projection, sphere_width)
    return predict_framed(image, framing, model, target=target, base=base)


def predict_framed(
    image: Path | np.ndarray,
    framing: Framing,
    model: ModelSource,
    *,
    target: Target | None = None,
    base: ModelSource | None = None,
) -> np.ndarray:
    predictor = get_predictor(model, framing.projection, target=target, base=base)
    return framing.density(predictor.maps(image)[predictor.outputs[0]])


def load(
    name_or_checkpoint: ModelSource,
    *,
    projection: Projection | None = None,
    target: Target | None = None,
    base: ModelSource | None = None,
) -> Callable[[ArrayLike], Array]:
    """A jitted function from RGB [..., h, w, 3] in [0, 1] to densities [..., h, w].

    The densities are scaled as `predict` scales them. `projection="sphere"` makes a flat model
    take panoramas. A new image size compiles only the resizing, not the network.
    """
    predictor = get_predictor(name_or_checkpoint, projection, target=target, base=base)

    def densities(images: ArrayLike) -> Array:
        pixels = jnp.asarray(images)
        values = predictor.apply(predictor.weights, pixels)[predictor.outputs[0]]
        return _as_densities(values, pixels.shape[-3:-1], predictor.projection)

    return densities


@partial(jax.jit, static_argnums=(1, 2))
def _as_densities(values: Array, shape: Shape, projection: Projection) -> Array:
    values = jnp.where(values.any((-2, -1), keepdims=True), values, 1)
    if projection == "flat":
        return to_unit_sum(resize_map(values, shape))
    return sphere.to_density(sphere.rotate_erp(values[..., None], shape=shape)[..., 0])


def _rgb(image: ArrayLike) -> np.ndarray:
    pixels = np.asarray(image)
    if pixels.ndim == 2:
        pixels = np.dstack([pixels] * 3)
    require(
        pixels.ndim == 3 and pixels.shape[-1] == 3 and pixels.size,
        f"expected RGB of shape [height, width, 3], not {list(pixels.shape)}",
    )
    if pixels.dtype == np.uint8:
        return pixels
    pixels = (pixels / (65535 if pixels.dtype == np.uint16 else 1)).astype(np.float32)
    require(
        pixels.min() > -0.01 and pixels.max() < 1.01,
        "pixels must be uint8, uint16, or floats in [0, 1]",
    )
    return pixels
