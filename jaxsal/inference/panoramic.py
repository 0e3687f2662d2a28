"""The cubemap framework: a flat model on 30 faces, fused into one sphere map."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxsal import sphere
from jaxsal.image import resize_map, to_float
from jaxsal.image.batching import over_images
from jaxsal.inference.flat import named_predictor
from jaxsal.inference.predictor import Outputs, Predictor
from jaxsal.models.assembled import FusionModel
from jaxsal.settings import FusionSettings
from jaxsal.sphere.fusion import FUSIONS, close_seam

# For flat models without a trained fusion.
_UNTRAINED = FusionSettings(view_size=384, face_size=96, scale="sphere")
_LATITUDE_SCALE = 35


def base_maps(base: Predictor, settings: FusionSettings) -> Predictor:
    """Steps 1 and 2 of the pipeline, whose one output, "faces", is [..., 5, 6, size, size]."""
    shared = settings.scale == "sphere"

    def one(weights: Any, erp: Array) -> Array:
        faces = sphere.turned_cubes(to_float(erp), settings.view_size)
        if shared and base.apply_jointly:
            maps = base.apply_jointly(weights, faces)
        else:
            maps = base.apply(weights, faces)[base.outputs[0]]
        maps = resize_map(maps, (settings.face_size,) * 2)
        return sphere.remove_centre_prior(maps) if shared else maps

    def apply(weights: Any, erp: Array) -> Outputs:
        each = partial(one, weights)
        return {"faces": each(erp) if erp.ndim == 3 else over_images(each, erp, together=1)}

    shape = 2 * settings.view_size, 4 * settings.view_size
    return Predictor("sphere", ("faces",), shape, base.weights, apply)


def fusion_predictor(model: FusionModel, *, baselines: bool = False) -> Predictor:
    """The whole pipeline. Its `baselines` use the same base maps and the same equator bias."""
    settings, (graph, weights) = model.settings, nnx.split(model.cnn)
    base = base_maps(named_predictor(settings.base), settings)

    @jax.jit
    def fuse(weights: nnx.State, stacks: Array) -> Array:
        faces = nnx.merge(graph, weights)(stacks.reshape(-1, *stacks.shape[-3:]))
        return faces.reshape(*stacks.shape[:-1], 1)

    def apply(weights: tuple[Any, nnx.State, Array], erp: Array) -> Outputs:
        base_weights, cnn_weights, bias = weights
        maps = base.apply(base_weights, erp)["faces"]
        shape = bias.shape[0], bias.shape[1]
        cube = fuse(cnn_weights, sphere.stack_cubes(maps, settings.stacking))
        fused = {"fusion_cnn": sphere.cube_to_erp(cube, shape)[..., 0]}
        if baselines:
            fused |= {fusion: sphere.fuse_cubes(maps, shape, fusion) for fusion in FUSIONS}
            fused["equator_bias"] = jnp.ones_like(fused["fusion_cnn"])
        return {name: values * bias for name, values in fused.items()}

    outputs = ("fusion_cnn", *FUSIONS, "equator_bias") if baselines else ("fusion_cnn",)
    everything = base.weights, weights, close_seam(model.equator_bias[...])
    return Predictor("sphere", outputs, base.input_shape, everything, apply)


def on_sphere(flat: Predictor) -> Predictor:
    """A flat model on panoramas, untrained: weighted fusion under a fixed latitude prior."""
    base, name = base_maps(flat, _UNTRAINED), flat.outputs[0]
    height = 2 * _UNTRAINED.face_size

    def apply(weights: Any, erp: Array) -> Outputs:
        fused = sphere.fuse_cubes(
            base.apply(weights, erp)["faces"], (height, 2 * height), "weighted"
        )
        latitude = 90 - (jnp.arange(height)[:, None] + 0.5) * (180 / height)
        prior = jnp.broadcast_to(jnp.exp(-jnp.abs(latitude) / _LATITUDE_SCALE), fused.shape)
        return {name: fused * prior, "latitude_prior": prior}

    return Predictor("sphere", (name, "latitude_prior"), base.input_shape, base.weights, apply)
