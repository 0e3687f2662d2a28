"""How attention spreads on the sphere, for each target."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from jaxsal import sphere
from jaxsal.choices import Target
from jaxsal.image.scaling import PIXELS


@dataclass(frozen=True)
class Viewing:
    """How attention spreads in a headset, where people see only part of the scene at a time.

    The density is exp(`gain`·score), blurred by `blur` degrees, times `sphere.latitude_prior`.
    """

    gain: float
    blur: float
    scale: float
    power: float
    floor: float
    centre: float = 0.0

    def prior(self, shape: tuple[int, ...]) -> Array:
        return sphere.latitude_prior(
            (shape[0], shape[1]),
            scale=self.scale,
            power=self.power,
            floor=self.floor,
            centre=self.centre,
        )

    def density(self, scores: Array) -> Array:
        """From scores on the sphere, [..., height, width]."""
        peak = jax.lax.stop_gradient(scores.max(PIXELS, keepdims=True))
        drawn = sphere.blur(jnp.exp(self.gain * (scores - peak))[..., None], self.blur)[..., 0]
        return sphere.to_density(drawn * self.prior(scores.shape[-2:]))


# For models that have no fits of their own. Checkpoints rely on these, so they may not change.
VIEWING: dict[Target, Viewing] = {
    "gaze": Viewing(gain=0.5, blur=3.0, scale=25.0, power=2.0, floor=0.6),
    "head": Viewing(gain=0.5, blur=8.0, scale=11.0, power=1.0, floor=0.0),
}
