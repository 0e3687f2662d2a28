"""Your own Flax network, in its own config file. It trains on the built-in synthetic sample.

python train.py --config examples/own_network.py --stop-after 20
python train.py --config examples/own_network.py
python eval.py --ckpt runs/own_network --code examples/own_network.py
jaxsal predict panorama.jpg --model runs/own_network --code examples/own_network.py --out out
"""

from dataclasses import dataclass

import jax
from flax import nnx
from jax.typing import DTypeLike
from ml_collections import ConfigDict

import jaxsal


@dataclass(frozen=True)
class TinySettings:
    input_size: tuple[int, int] = (48, 64)
    width: int = 16


class Tiny(jaxsal.Model):
    Settings = TinySettings

    def __init__(self, settings: TinySettings, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.settings = settings
        self.first = nnx.Conv(3, settings.width, (3, 3), 2, padding=1, dtype=dtype, rngs=rngs)
        self.norm = nnx.BatchNorm(settings.width, momentum=0.9, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.head = nnx.Conv(settings.width, 1, (5, 5), dtype=dtype, rngs=rngs)

    def forward(self, images: jax.Array) -> jax.Array:
        hidden = self.dropout(jax.nn.relu(self.norm(self.first(images - 0.5))))
        return jax.nn.softplus(self.head(hidden)[..., 0])


jaxsal.register("tiny", Tiny)


def get_config() -> ConfigDict:
    config = jaxsal.training.default_config("tiny")
    config.train.epochs = 4
    config.train.learning_rate = 1e-2
    return config
