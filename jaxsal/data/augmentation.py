"""MDS-ViTNet's six augmentations, on the device, with torchvision's definitions.

Each takes one RGB image in [0, 1]; use `jax.vmap` for a batch.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsal.image import luminance, to_float
from jaxsal.models.layers import fold_keys
from jaxsal.settings import ImageTrainSettings

Image = Float[Array, "h w 3"]
Map = Float[Array, "h w"]


def augment_batch(
    batch: dict[str, Array], keys: Array | None, train: ImageTrainSettings
) -> dict[str, Array]:
    """A batch's "image" and "truth" as floats, changed as `train` asks if there are `keys`."""
    if "image" not in batch:
        return batch
    image, truth = to_float(batch["image"]), batch["truth"].astype(jnp.float32)
    if keys is not None and train.zoom:
        zoomed: Any = jax.vmap(zoom, (0, 0, 0, None))
        image, truth = zoomed(fold_keys(keys, 0), image, truth, train.zoom)
    if keys is not None and train.augment:
        image, truth = jax.vmap(augment)(keys, image, truth)
    return {"image": image, "truth": truth}


def augment(key: Array, image: Image, truth: Map) -> tuple[Image, Map]:
    """Flip, blur, brightness, contrast, saturation and sharpness, each with probability 0.5."""
    coins, amounts = jax.random.uniform(key, (2, 6))
    chosen = coins < 0.5
    image, truth = (jnp.where(chosen[0], x[:, ::-1], x) for x in (image, truth))
    image = jnp.where(chosen[1], blur3(image, 0.1 + 1.9 * amounts[1]), image)
    for i, adjust in enumerate((brightness, contrast, saturation, sharpness), start=2):
        image = jnp.where(chosen[i], adjust(image, 0.5 + amounts[i]), image)
    return image, truth


def zoom(key: Array, image: Image, truth: Map, most: float) -> tuple[Image, Map]:
    """Enlarge a random part by up to 1 + `most` along each axis. The paper does not do this."""
    growth, place = jax.random.uniform(key, (2, 2))
    scale, shift = 1 + most * growth, -most * growth * place
    image, truth = (
        jax.image.scale_and_translate(
            x, x.shape, (0, 1), scale, shift * jnp.array(x.shape[:2]), "linear"
        )
        for x in (image, truth)
    )
    return image, truth


def blur3(image: Image, sigma: Array) -> Image:
    side = jnp.exp(-0.5 / sigma**2)
    return _filter3(image, side) / (1 + 2 * side) ** 2


def brightness(image: Image, factor: Array) -> Image:
    return _blend(image, jnp.zeros(()), factor)


def contrast(image: Image, factor: Array) -> Image:
    return _blend(image, luminance(image).mean(), factor)


def saturation(image: Image, factor: Array) -> Image:
    return _blend(image, luminance(image), factor)


def sharpness(image: Image, factor: Array) -> Image:
    smooth = (_filter3(image, jnp.ones(())) + 4 * image) / 13
    return _blend(image, image.at[1:-1, 1:-1].set(smooth[1:-1, 1:-1]), factor)


def _blend(image: Image, plain: Array, factor: Array) -> Image:
    return (plain + factor * (image - plain)).clip(0, 1)


def _filter3(image: Image, side: Array) -> Image:
    """Weights (side, 1, side) along both axes."""
    x = jnp.pad(image, [(1, 1), (1, 1), (0, 0)], "reflect")
    x = x[1:-1] + side * (x[:-2] + x[2:])
    return x[:, 1:-1] + side * (x[:, :-2] + x[:, 2:])
