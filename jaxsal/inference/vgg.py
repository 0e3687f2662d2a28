"""MSI-Net and SalGAN as predictors, each with its own way of sizing an image."""

from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxsal.image import blur, resize, to_float
from jaxsal.image.batching import over_images
from jaxsal.inference.predictor import Outputs, Predictor
from jaxsal.io.images import Shape
from jaxsal.models.assembled import MSIModel, SalGANModel

_GREY = 126 / 255


def vgg_predictor(model: MSIModel | SalGANModel) -> Predictor:
    graph, weights = nnx.split(model.network)
    name = "msi_net" if isinstance(model, MSIModel) else "salgan"

    @jax.jit
    def network(weights: nnx.State, images: Array) -> Array:
        return over_images(lambda image: nnx.merge(graph, weights)(image[None])[0], images)

    def apply(weights: nnx.State, images: Array) -> Outputs:
        shape = images.shape[-3], images.shape[-2]
        maps = network(weights, fitted(model, to_float(images)))
        if isinstance(model, SalGANModel):
            return {name: _enlarged(maps, shape)}
        (top, bottom), (left, right) = _margins(shape, model.settings.input_size)
        return {name: maps[..., top : -bottom or None, left : -right or None]}

    return Predictor("flat", (name,), None, weights, apply)


def fitted(model: MSIModel | SalGANModel, images: Array, *, fill: float = _GREY) -> Array:
    """Images at the network's size: SalGAN stretches them, and MSI-Net pads them with `fill`."""
    return _fitted(images, model.settings.input_size, isinstance(model, MSIModel), fill)


@partial(jax.jit, static_argnums=(1, 2))
def _fitted(images: Array, size: Shape, keeps_aspect: bool, fill: float) -> Array:
    margins = _margins(images.shape[-3:-1], size) if keeps_aspect else [(0, 0)] * 2
    inner = size[0] - sum(margins[0]), size[1] - sum(margins[1])
    method = "area" if inner[0] <= images.shape[-3] else "bicubic"
    pads = [(0, 0)] * (images.ndim - 3) + margins + [(0, 0)]
    return jnp.pad(resize(images, inner, method=method).clip(0, 1), pads, constant_values=fill)


def _margins(shape: tuple[int, ...], size: Shape) -> list[tuple[int, int]]:
    scale = min(size[0] / shape[0], size[1] / shape[1])
    spare = (side - max(round(scale * own), 1) for side, own in zip(size, shape, strict=True))
    return [(pixels // 2, pixels - pixels // 2) for pixels in spare]


@partial(jax.jit, static_argnums=1)
def _enlarged(maps: Array, shape: Shape) -> Array:
    """SalGAN's last steps, without its rounding to 8 bits."""
    large = resize(maps[..., None], shape, method="bicubic", antialias=False)
    return blur(large, 1.1, radius=2, edge="reflect")[..., 0].clip(0, 1)
