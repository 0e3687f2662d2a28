"""The readout models on flat images, and their pipeline for the sphere."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jaxsal import sphere
from jaxsal.image import resize, to_float
from jaxsal.image.batching import over_images
from jaxsal.image.scaling import PIXELS
from jaxsal.inference.predictor import Outputs, Predictor
from jaxsal.models.assembled import ReadoutModel
from jaxsal.settings import Target
from jaxsal.sphere.mosaic import anchor_turn, roll_erp

SPHERE_SHAPE = (128, 256)


class Viewing(NamedTuple):
    """How attention spreads in a headset, where people see only part of the scene at a time.

    The density is exp(`gain`·score), blurred by `blur` degrees, times `sphere.latitude_prior`.
    """

    gain: float
    blur: float
    scale: float
    power: float
    floor: float

    def prior(self, shape: tuple[int, ...]) -> Array:
        return sphere.latitude_prior(
            (shape[0], shape[1]), scale=self.scale, power=self.power, floor=self.floor
        )

    def density(self, scores: Array) -> Array:
        """From scores on the sphere, [..., height, width]."""
        peak = jax.lax.stop_gradient(scores.max(PIXELS, keepdims=True))
        drawn = sphere.blur(jnp.exp(self.gain * (scores - peak))[..., None], self.blur)[..., 0]
        return sphere.to_density(drawn * self.prior(scores.shape[-2:]))


# Rounded from the fits of `benchmarks/sphere.py`.
VIEWING: dict[Target, Viewing] = {
    "gaze": Viewing(gain=0.5, blur=3.0, scale=25.0, power=2.0, floor=0.6),
    "head": Viewing(gain=0.5, blur=8.0, scale=11.0, power=1.0, floor=0.0),
}


def readout_predictor(model: ReadoutModel, name: str) -> Predictor:
    graph, weights = nnx.split(model)
    settings = model.settings

    # Compiled apart from the resize, so that a new image size does not compile it again.
    @partial(jax.jit, static_argnums=2)
    def network(weights: nnx.State, images: Array, output: int) -> Array:
        model = nnx.merge(graph, weights)
        return over_images(
            lambda x: model.readout(model.trunk(to_float(x)[None]))[output][0], images
        )

    def apply(weights: nnx.State, images: Array) -> Outputs:
        return {name: network(weights, _sized(images, settings.input_size), 1)}

    def scores(weights: nnx.State, views: Array) -> Array:
        return network(weights, _sized(views, (settings.view_size,) * 2), 0)

    def on_sphere(target: Target) -> Predictor:
        def apply(weights: nnx.State, erp: Array) -> Outputs:
            views, turn = anchored_views(erp, settings.view_size)
            latitudes = weights["latitudes"][...]
            density = sphere_density(scores(weights, views), latitudes, VIEWING[target])
            return {name: turned_back(density, turn)}

        shape = 2 * settings.view_size, 4 * settings.view_size
        return Predictor("sphere", (name,), shape, weights, apply)

    return Predictor(
        "flat",
        (name,),
        settings.input_size,
        weights,
        apply,
        scores=scores,
        on_sphere=on_sphere,
        has_any_scale=True,
        has_own_prior=bool(np.any(np.asarray(model.latitudes[...]))),
    )


@partial(jax.jit, static_argnums=1)
def anchored_views(erp: Array, size: int) -> tuple[Array, Array]:
    """Views that follow the scene when it is turned, and their turn, in whole map columns."""
    turn = jnp.rint(anchor_turn(erp) * SPHERE_SHAPE[1]) / SPHERE_SHAPE[1]
    return sphere.split_views(roll_erp(erp, -turn), size), turn


@jax.jit
def turned_back(maps: Array, turn: Array) -> Array:
    return roll_erp(maps[..., None], turn)[..., 0]


@partial(jax.jit, static_argnums=2)
def sphere_density(scores: Array, latitudes: Array, viewing: Viewing) -> Array:
    """From the views' scores [..., 16, h, w] to one density, normalised once over the sphere.

    `latitudes` are added to the prior's logarithm, at even steps from the north pole to the south.
    """
    knots = jnp.linspace(-90, 90, len(latitudes))
    shift = jnp.interp(-sphere.row_latitudes(SPHERE_SHAPE[0]), knots, latitudes)
    density = viewing.density(sphere.blend_views(scores, SPHERE_SHAPE))
    return sphere.to_density(density * jnp.exp(shift))


def _sized(images: Array, shape: tuple[int, int]) -> Array:
    return images if images.shape[-3:-1] == shape else resize(to_float(images), shape)
