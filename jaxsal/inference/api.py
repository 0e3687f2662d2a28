"""`jaxsal.predict` and `jaxsal.load`."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxsal import sphere
from jaxsal.checkpoints import load_model
from jaxsal.checkpoints.loading import SHIPPED
from jaxsal.checkpoints.store import find_step
from jaxsal.data.example import fit_map
from jaxsal.errors import require
from jaxsal.image import resize_map, to_unit_sum
from jaxsal.inference.flat import CLASSIC, mds_predictor, named_predictor
from jaxsal.inference.panoramic import fusion_predictor, on_sphere
from jaxsal.inference.predictor import Predictor
from jaxsal.io.images import Shape, image_shape, is_panorama
from jaxsal.models.assembled import MDSModel
from jaxsal.settings import Projection

DEFAULT_MODEL = "mds-small"
NAMES = (*SHIPPED, *CLASSIC)
SPHERE_WIDTH = 2048


def predict(
    image_or_path: ArrayLike | str | Path,
    *,
    model: str | Path = DEFAULT_MODEL,
    projection: Projection | Literal["auto"] = "auto",
    sphere_width: int = SPHERE_WIDTH,
) -> np.ndarray:
    """Where people look in one image, as a float32 density [height, width].

    A flat map has the image's size and sums to 1. A sphere map is at most `sphere_width` wide
    and holds density per steradian: times `sphere.area_weights`, it sums to 1.

    Args:
        image_or_path: a file, or [height, width, 3] RGB as unsigned integers or floats in [0, 1].
        model: a model's name, a run's folder, one step in it, or an exported file.
        projection: "auto" takes an image twice as wide as high for an equirectangular panorama.
    """
    image = Path(image_or_path) if isinstance(image_or_path, str | Path) else _rgb(image_or_path)
    shape: Shape = image_shape(image) if isinstance(image, Path) else image.shape[:2]
    require(projection in ("auto", "flat", "sphere"), f"no such projection: {projection!r}")
    require(sphere_width >= 2, f"a sphere map cannot be {sphere_width} pixels wide")
    if projection == "auto":
        projection = "sphere" if is_panorama(shape) else get_predictor(model).projection
    if projection == "sphere":
        require(
            is_panorama(shape),
            f"{image if isinstance(image, Path) else 'the image'} is {shape[1]}×{shape[0]}; "
            "a 360° map needs an equirectangular panorama, twice as wide as high",
        )
        shape = min(shape[0], sphere_width // 2), min(shape[1], sphere_width)
    predictor = get_predictor(model, projection)
    values = fit_map(predictor.maps(image)[predictor.outputs[0]], shape, projection)
    # A model that sees nothing, as in a blank image, says that any place is as likely.
    values = values if values.any() else np.ones_like(values)
    area = np.asarray(sphere.area_weights(shape))[:, 0] if projection == "sphere" else 1
    return values / np.float32(np.sum(values.sum(axis=1, dtype=float) * area))


def load(
    name_or_checkpoint: str | Path, *, projection: Projection | None = None
) -> Callable[[ArrayLike], Array]:
    """A jitted function from RGB [..., h, w, 3] in [0, 1] to densities [..., h, w].

    The densities are scaled as `predict` scales them. `projection="sphere"` makes a flat model
    take panoramas.
    """
    predictor = get_predictor(name_or_checkpoint, projection)

    @jax.jit
    def densities(weights: Any, images: Array) -> Array:
        values = predictor.apply(weights, images)[predictor.outputs[0]]
        values = jnp.where(values.any((-2, -1), keepdims=True), values, 1)
        shape = images.shape[-3], images.shape[-2]
        if predictor.projection == "flat":
            return to_unit_sum(resize_map(values, shape))
        return sphere.to_density(sphere.rotate_erp(values[..., None], shape=shape)[..., 0])

    return partial(densities, predictor.weights)


def get_predictor(
    model: str | Path, projection: Projection | None = None, *, baselines: bool = False
) -> Predictor:
    """The predictor for a name or path, adapted to `projection`. The last few are kept."""
    if model in NAMES:
        predictor = _named(str(model))
    else:
        path = Path(model).resolve()
        require(path.exists(), f"{model} is neither a checkpoint nor one of {', '.join(NAMES)}")
        path = path if path.is_file() else find_step(path)
        predictor = _saved(path, path.stat().st_mtime_ns, baselines)
    if projection in (None, predictor.projection):
        return predictor
    require(projection == "sphere", f"{model} is a 360° model, and cannot take flat images")
    return on_sphere(predictor)


_named = cache(named_predictor)


@lru_cache(maxsize=2)
def _saved(path: Path, _version: int, baselines: bool) -> Predictor:
    model = load_model(path)
    if isinstance(model, MDSModel):
        return mds_predictor(model)
    return fusion_predictor(model, baselines=baselines)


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
