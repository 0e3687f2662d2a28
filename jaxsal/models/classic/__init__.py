"""GBVS, BMS and UHM, which learned from no gaze, as models."""

from functools import partial

import jax.numpy as jnp
from jax import Array

from jaxsal import sphere
from jaxsal.image import resize, resize_map, to_float
from jaxsal.io.resizing import Shape
from jaxsal.nn.family import register
from jaxsal.nn.model import Model, Runner


class ClassicModel(Model):
    """They compile themselves, for each size."""

    has_any_scale, compiler_options = False, None

    def __init__(self, name: str):
        self.label, self.settings = name, None

    def forward(self, images: Array, jointly: bool = False) -> Array:
        from jaxsal import classic  # Here, so that other models start sooner.
        from jaxsal.classic.graph_based import MIN_SIDE

        height, width = images.shape[-3:-1]
        if self.label == "gbvs" and (side := min(height, width)) < MIN_SIDE:
            shape = -(-height * MIN_SIDE // side), -(-width * MIN_SIDE // side)
            images = resize(to_float(images), shape)
        return getattr(classic, self.label)(images, jointly=jointly)

    def scene_maps(self, faces: Array, run: Runner, shape: Shape) -> Array:
        maps = jnp.stack([self.forward(scene, jointly=True) for scene in faces])
        return sphere.remove_centre_prior(resize_map(maps, shape))


register(
    "classic", ClassicModel, named={n: partial(ClassicModel, n) for n in ("gbvs", "bms", "uhm")}
)
