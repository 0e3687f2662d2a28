"""A still model and the temporal network over it. On an image, it is that still model."""

import math
from dataclasses import dataclass

import numpy as np
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal import sphere
from jaxsal.checkpoints.over_base import OverBase
from jaxsal.choices import Projection, Target
from jaxsal.io.resizing import Shape
from jaxsal.models.temporal.cues import GAP, Shot
from jaxsal.models.temporal.network import TemporalNetwork
from jaxsal.nn.model import Follower, Model, Outputs, Runner
from jaxsal.nn.viewing import VIEWING
from jaxsal.settings import require_positive

_CELLS, _SPHERE_GRID = 36 * 64, (80, 160)
_SPHERE_CONTRAST = 2  # A panorama's still map is about the square root of a screen's.


@dataclass(frozen=True)
class TemporalSettings:
    base: str = "lite"
    width: int = 16

    def __post_init__(self) -> None:
        require_positive(self, "width")


class TemporalModel(OverBase):
    Settings = TemporalSettings
    frame_rate, smoothing = 1 / GAP, 0.0
    sphere_still_seconds = 1.5 * GAP  # Every other sample: a panorama costs four photographs.

    def __init__(
        self,
        settings: TemporalSettings,
        base: Model | None = None,
        *,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        super().__init__(settings, base, dtype)
        self.network = TemporalNetwork(settings.width, rngs=rngs)

    def new_shot(self, run: Runner, projection: Projection, target: Target | None) -> Follower:
        shots: list[Shot] = []

        def on_flat(time: float, pixels: np.ndarray, still: np.ndarray) -> np.ndarray:
            shots[:] = shots or [Shot(grid_for(pixels.shape), False)]
            return np.asarray(run(self.revise, shots[0](time, pixels, still)[None]))[0]

        def on_sphere(time: float, pixels: np.ndarray, still: np.ndarray) -> np.ndarray:
            shots[:] = shots or [Shot(_SPHERE_GRID, True)]
            cues = shots[0](time, pixels, (still / (still.max() or 1)) ** _SPHERE_CONTRAST)
            revised = run(self.revise_sphere, cues[None])[0, ..., None]
            # Not the base's own blur, which its still map has had already.
            return np.asarray(sphere.blur(revised, VIEWING[target or "gaze"].blur))[..., 0].clip(0)

        return on_flat if projection == "flat" else on_sphere

    def revise(self, cues: Array) -> Array:
        return self.network(cues)

    def revise_sphere(self, cues: Array) -> Array:
        return self.network(cues, on_sphere=True)

    def maps(self, images: Array, run: Runner) -> Outputs:
        return {self.name: next(iter(self.flat_model.maps(images, run).values()))}

    def sphere_maps(self, panoramas: Array, run: Runner, target: Target) -> Outputs:
        return {self.name: next(iter(self.flat_model.sphere_maps(panoramas, run, target).values()))}

    def size_for(self, shape: Shape) -> Shape | None:
        return self.flat_model.size_for(shape)

    @property
    def sphere_size(self) -> Shape:
        return self.flat_model.sphere_size

    @property
    def takes_target(self) -> bool:
        return self.flat_model.takes_target


def grid_for(shape: tuple[int, ...]) -> Shape:
    """Square cells, about as many for any shape of picture, in multiples of four."""
    scale = math.sqrt(_CELLS / (shape[0] * shape[1]))
    height, width = (4 * max(round(side * scale / 4), 1) for side in shape[:2])
    return height, width
