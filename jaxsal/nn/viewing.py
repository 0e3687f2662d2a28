"""How attention spreads on the sphere, for each target."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxsal import sphere
from jaxsal.choices import Target
from jaxsal.image.scaling import PIXELS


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
