"""The cubemap framework: a flat model on 30 faces, fused into one sphere map."""

import dataclasses
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxsal import sphere
from jaxsal.image import resize_map, to_float, to_unit_range
from jaxsal.image.scaling import PIXELS
from jaxsal.inference.predictor import Outputs, Predictor
from jaxsal.inference.readout import VIEWING
from jaxsal.models.assembled import FusionModel
from jaxsal.settings import FusionSettings, Target
from jaxsal.sphere.fusion import FUSIONS, close_seam

# For flat models without a trained fusion.
_UNTRAINED = FusionSettings(view_size=384, face_size=96, scale="sphere")
_GAZE_SCALE = 35
_GAIN = 0.5  # On a readout's scores. Checkpoints were trained with it, so it may not change.


def base_maps(base: Predictor, settings: FusionSettings) -> Predictor:
    """Steps 1 and 2 of the pipeline, whose one output, "faces", is [..., 5, 6, size, size]."""
    shared, size = settings.scale == "sphere", (settings.face_size,) * 2

    def one(weights: Any, erp: Array) -> Array:
        faces = sphere.turned_cubes(to_float(erp), settings.view_size)
        if shared and base.scores:
            scores = _GAIN * base.scores(weights, faces)
            return resize_map(jnp.exp(scores - scores.max()), size)
        if shared and base.apply_jointly:
            maps = base.apply_jointly(weights, faces)
        else:
            maps = base.apply(weights, faces)[base.outputs[0]]
        maps = resize_map(maps, size)
        if shared:
            return sphere.remove_centre_prior(maps)
        return to_unit_range(maps, axis=PIXELS) if base.has_any_scale else maps

    def apply(weights: Any, erp: Array) -> Outputs:
        # A plain loop, in which a base that is not JAX's can be called as it is.
        maps = jnp.stack([one(weights, each) for each in erp.reshape(-1, *erp.shape[-3:])])
        return {"faces": maps.reshape(erp.shape[:-3] + maps.shape[1:])}

    shape = 2 * settings.view_size, 4 * settings.view_size
    return Predictor("sphere", ("faces",), shape, base.weights, apply)


def fusion_predictor(model: FusionModel, flat: Predictor, *, baselines: bool = False) -> Predictor:
    """The whole pipeline. Its `baselines` use the same base maps and the same equator bias."""
    settings, (graph, weights) = model.settings, nnx.split(model.cnn)
    base = base_maps(flat, settings)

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

    def under(bias: Array) -> Predictor:
        outputs = ("fusion_cnn", *FUSIONS, "equator_bias") if baselines else ("fusion_cnn",)
        return Predictor("sphere", outputs, base.input_shape, (base.weights, weights, bias), apply)

    priors = {target: v.prior(model.equator_bias.shape) for target, v in VIEWING.items()}

    def aimed(target: Target) -> Predictor:
        return under(priors[target])

    if settings.prior == "mean":
        return dataclasses.replace(under(close_seam(model.equator_bias[...])), has_own_prior=True)
    return dataclasses.replace(aimed("gaze"), on_sphere=aimed)


def on_sphere(flat: Predictor, target: Target) -> Predictor:
    """A flat model on panoramas, untrained: weighted fusion under a fixed latitude prior."""
    base, name = base_maps(flat, _UNTRAINED), flat.outputs[0]
    shape = 2 * _UNTRAINED.face_size, 4 * _UNTRAINED.face_size
    falling = (
        VIEWING["head"].prior
        if target == "head"
        else partial(sphere.latitude_prior, scale=_GAZE_SCALE)
    )

    def apply(weights: Any, erp: Array) -> Outputs:
        fused = sphere.fuse_cubes(base.apply(weights, erp)["faces"], shape, "weighted")
        prior = jnp.broadcast_to(falling(shape), fused.shape)
        return {name: fused * prior, "latitude_prior": prior}

    return Predictor("sphere", (name, "latitude_prior"), base.input_shape, base.weights, apply)
