"""The classic models and MDS-ViTNet as predictors."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxsal import classic
from jaxsal.classic.graph_based import MIN_SIDE
from jaxsal.hardware import LEAST_MEMORY
from jaxsal.image import resize, to_float, to_unit_sum
from jaxsal.image.batching import over_images
from jaxsal.inference.predictor import Outputs, Predictor
from jaxsal.models.assembled import MDSModel

CLASSIC: dict[str, Callable[..., Array]] = {
    "gbvs": classic.gbvs,
    "bms": classic.bms,
    "uhm": classic.uhm,
}


def classic_predictor(name: str) -> Predictor:
    def run(_weights: None, images: Array, jointly: bool = False) -> Array:
        height, width = images.shape[-3:-1]
        if name == "gbvs" and (side := min(height, width)) < MIN_SIDE:
            shape = -(-height * MIN_SIDE // side), -(-width * MIN_SIDE // side)
            images = resize(to_float(images), shape)
        return CLASSIC[name](images, jointly=jointly)

    return Predictor(
        "flat", (name,), None, None, lambda _, x: {name: run(None, x)}, partial(run, jointly=True)
    )


def mds_predictor(model: MDSModel) -> Predictor:
    """Before the second stage, the final map is the mean of the decoders' maps."""
    graph, weights = nnx.split(model)
    size, antialias = model.settings.input_size, model.settings.antialias
    names = ("merged" if model.merge else "decoder_mean", "decoder_1", "decoder_2")

    def network(weights: nnx.State, images: Array) -> Outputs:
        model = nnx.merge(graph, weights)

        def one(image: Array) -> Array:
            pair = model.network(to_float(image)[None])
            maps = jnp.moveaxis(pair[0], -1, 0)
            final = model.merge(pair) if model.merge else to_unit_sum(maps).mean(0, keepdims=True)
            return jnp.concatenate([final, maps])

        return dict(zip(names, jnp.unstack(over_images(one, images), axis=-3), strict=True))

    # Compiled apart from the resize, so that a new image size does not compile it again.
    compiled = jax.jit(network, compiler_options=LEAST_MEMORY)

    def apply(weights: nnx.State, images: Array) -> Outputs:
        if images.shape[-3:-1] != size:
            images = resize(to_float(images), size, antialias=antialias)
        # Only the outermost jit may have options.
        is_traced = isinstance(images, jax.core.Tracer)
        return (network if is_traced else compiled)(weights, images)

    return Predictor("flat", names, size if antialias else None, weights, apply)
