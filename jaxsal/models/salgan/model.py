"""SalGAN, which stretches an image to its size."""

from functools import partial

import jax
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal.image import blur, resize
from jaxsal.io.resizing import Shape
from jaxsal.models.over_vgg import VGGModel, VGGSettings
from jaxsal.models.salgan.network import Discriminator, SalGAN
from jaxsal.nn.model import Outputs, Runner


class SalGANModel(VGGModel):
    def __init__(self, settings: VGGSettings, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.network = SalGAN(width=settings.width, dtype=dtype, rngs=rngs)
        self.discriminator = Discriminator(settings.input_size, rngs=rngs)
        self.settings = settings

    def maps(self, images: Array, run: Runner) -> Outputs:
        return {self.name: _enlarged(run(self.forward, self.fitted(images)), images.shape[-3:-1])}


@partial(jax.jit, static_argnums=1)
def _enlarged(maps: Array, shape: Shape) -> Array:
    """SalGAN's last steps, without its rounding to 8 bits."""
    large = resize(maps[..., None], shape, method="bicubic", antialias=False)
    return blur(large, 1.1, radius=2, edge="reflect")[..., 0].clip(0, 1)
