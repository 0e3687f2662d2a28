"""Your own loss, here the likelihood of the fixations, on the network of own_network.py.

python examples/own_loss.py
python train.py --config examples/own_loss.py
"""

import jax
import jax.numpy as jnp
import own_network
from ml_collections import ConfigDict

import jaxsal


def likelihood(prediction: jax.Array, truth: jax.Array, fixations: jax.Array) -> jax.Array:
    """A loss gets `truth`, `fixations` and `weights` if it names them. It gives one value each."""
    surprise = -(fixations * jnp.log(prediction + 1e-12)).sum((1, 2))
    return surprise / fixations.sum((1, 2)).clip(1) + jaxsal.losses.cc_loss(prediction, truth)


def get_config() -> ConfigDict:
    config = own_network.get_config()
    config.train.loss = likelihood
    return config


if __name__ == "__main__":
    model = jaxsal.train(get_config(), workdir="runs/own_loss")
    print(jaxsal.evaluate(model))
