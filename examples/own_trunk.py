"""Your own trunk under the readout that `lite` and `best` use.

python train.py --config examples/own_trunk.py
python eval.py --ckpt runs/own_trunk --code examples/own_trunk.py
"""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from ml_collections import ConfigDict

import jaxsal


class Patches(jaxsal.trunks.Trunk):
    """Random features of 4×4 patches. A pretrained trunk would add a `load_pretrained` method."""

    channels = (16, 16)

    def __init__(self, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.embed = nnx.Conv(3, 16, (4, 4), 4, dtype=dtype, rngs=rngs)

    def __call__(self, images: jax.Array) -> list[jax.Array]:
        fine = jnp.abs(self.embed(images - images.mean(-1, keepdims=True)))
        return [fine, nnx.avg_pool(fine, (2, 2), (2, 2))]


jaxsal.trunks.register_trunk("patches", Patches)


def get_config() -> ConfigDict:
    config = jaxsal.training.default_config("readout")
    config.model.trunk = "patches"
    config.model.input_size = (48, 64)
    config.model.width = 8
    config.train.cache_frozen = True
    config.train.epochs = 4
    config.train.learning_rate = 1e-2
    return config
