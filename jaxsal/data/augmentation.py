"""MDS-ViTNet's six augmentations, on the device, with torchvision's definitions.

Each takes one RGB image in [0, 1]; use `jax.vmap` for a batch.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsal.image import luminance, to_float
from jaxsal.nn.randomness import fold_keys
from jaxsal.settings import ImageTrainSettings

Image = Float[Array, "h w 3"]
Map = Float[Array, "h w"]


def augment_batch(
    batch: dict[str, Array], keys: Array | None, train: ImageTrainSettings
) -> dict[str, Array]:
    """The batch in floats. With `keys`, its image and maps are changed as `train` asks."""
    batch = {name: x if name == "image" else x.astype(jnp.float32) for name, x in batch.items()}
    if "image" not in batch:
        return batch
    names = ["image", "fixations", "truth", *batch.keys() & {"hints"}]
    arrays: Any = [to_float(batch["image"]), *(batch[name] for name in names[1:])]
    if keys is not None and train.zoom:
        arrays = jax.vmap(partial(zoom, most=train.zoom))(fold_keys(keys, 0), *arrays)
    if keys is not None and train.augment:
        may_flip = batch.get("may_flip", jnp.ones((len(keys), 1)))[:, 0] > 0
        arrays = jax.vmap(augment)(keys, *arrays, may_flip=may_flip)
    return batch | dict(zip(names, arrays, strict=True))


def augment(
    key: Array, image: Image, *maps: Map, may_flip: bool | Array = True
) -> tuple[Array, ...]:
    """Flip, blur, brightness, contrast, saturation and sharpness, each with probability 0.5.

    Args:
        key: a random key.
        image: RGB [height, width, 3] in [0, 1]. Use `jax.vmap` for a batch.
        maps: its maps [height, width] of any size, which are flipped with it.
        may_flip: False for pages and other images that are read in one direction.

    Returns:
        The image, and then each map.
    """
    coins, amounts = jax.random.uniform(key, (2, 6))
    chosen = coins < 0.5
    image, *flipped = (jnp.where(chosen[0] & may_flip, x[:, ::-1], x) for x in (image, *maps))
    image = jnp.where(chosen[1], blur3(image, 0.1 + 1.9 * amounts[1]), image)
    for i, adjust in enumerate((brightness, contrast, saturation, sharpness), start=2):
        image = jnp.where(chosen[i], adjust(image, 0.5 + amounts[i]), image)
    return image, *flipped


def zoom(key: Any, image: Image, counts: Map, *maps: Map, most: float) -> tuple[Array, ...]:
    """Enlarge a random part by up to 1 + `most` along each axis. The paper does not do this."""
    growth, place = jax.random.uniform(key, (2, 2))
    scale, shift = 1 + most * growth, -most * growth * place
    image, *zoomed = (
        jax.image.scale_and_translate(
            x, x.shape, (0, 1), scale, shift * jnp.array(x.shape[:2]), "linear"
        )
        for x in (image, *maps)
    )
    # Counts move whole, each to the pixel that its own pixel's centre goes to.
    rows, columns = (
        jax.nn.one_hot(jnp.floor((jnp.arange(n) + 0.5) * scale[i] + shift[i] * n).astype(int), n)
        for i, n in enumerate(counts.shape)
    )
    return image, jnp.linalg.multi_dot([rows.T, counts, columns], precision="highest"), *zoomed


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
