"""The cubemap framework: a flat model on 30 faces, fused by a CNN under an equator bias."""

from dataclasses import dataclass
from typing import Any, Literal

import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal import sphere
from jaxsal.checkpoints.over_base import OverBase
from jaxsal.choices import Target
from jaxsal.io.resizing import Shape
from jaxsal.models.fusion.network import FusionCNN
from jaxsal.nn.model import Model, Outputs, Runner
from jaxsal.settings import require_positive
from jaxsal.sphere.fusion import FUSIONS, close_seam

_CORRECTION, _EXPONENTS = 0.2, 10.0
_AROUND = 8.0  # Degrees. Detail that is finer than this has an exponent of its own.


@dataclass(frozen=True)
class FusionSettings:
    base: str = "gbvs"
    view_size: int = 512
    face_size: int = 512
    scale: Literal["face", "sphere"] = "face"
    stacking: Literal["stacked", "aligned"] = "stacked"
    padding: Literal["zeros", "cube"] = "zeros"
    widths: tuple[int, ...] = (32, 64, 128, 64, 32)
    prior: Literal["mean", "latitude"] = "mean"
    start: Literal["random", "average"] = "random"

    def __post_init__(self) -> None:
        require_positive(self, "view_size", "face_size", "widths")


class FusionModel(OverBase):
    Settings = FusionSettings
    projection = "sphere"

    def __init__(
        self,
        settings: FusionSettings,
        base: Model | None = None,
        *,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        super().__init__(settings, base, dtype)
        self.cnn = FusionCNN(
            widths=settings.widths, padding=settings.padding, dtype=dtype, rngs=rngs
        )
        height = max(2 * settings.face_size, 128)
        self.equator_bias: nnx.Variable[Array] = nnx.Variable(jnp.ones((height, 2 * height)))
        if settings.start == "average":
            self.exponents = nnx.Param(jnp.zeros(4))
            norm = self.cnn.head.norm
            norm.scale, norm.bias = nnx.Param(jnp.zeros(1)), nnx.Param(jnp.zeros(1))

    def base_maps(self, panoramas: Array, run: Runner) -> Array:
        """Steps 1 and 2 of the pipeline: [n, 5, 6, size, size]."""
        settings, base = self.settings, self.flat_model
        sizes = settings.view_size, settings.face_size
        return base.cube_maps(panoramas, run, *sizes, jointly=settings.scale == "sphere")

    def fuse(self, maps: Array) -> Array:
        """Steps 3 and 4: from the base's maps to one cube, [n, 6, size, size]."""
        stacks = sphere.stack_cubes(maps, self.settings.stacking)
        faces = self.cnn(rearrange(stacks, "n f h w c -> (n f) h w c"))
        return faces.reshape(stacks.shape[:-1])

    def correction(self, maps: Array) -> Array:
        """The same for a model that starts at the average: what to add to its logarithm."""
        stacks = sphere.stack_cubes(maps, self.settings.stacking)
        logs = jnp.log(_at_mean_1(stacks, (1, 2, 3, 4)))
        faces = self.cnn.logits(rearrange(logs, "n f h w c -> (n f) h w c"))
        return _CORRECTION * faces.reshape(stacks.shape[:-1])

    def fused(self, maps: Array, run: Runner, prior: Array, target: Target) -> Array:
        """Steps 3 to 5: from the base's maps to the sphere's, at the size of the prior."""
        shape = prior.shape[-2], prior.shape[-1]
        if self.settings.start == "random":
            return sphere.cube_to_erp(run(self.fuse, maps)[..., None], shape)[..., 0] * prior
        # Scaled up, since four numbers must move as far as a whole layer does.
        contrast, pull, sides, sharpness = jnp.exp(_EXPONENTS * self.exponents[...])
        average = _at_mean_1(sphere.fuse_cubes(maps, shape, "average"), (1, 2))
        correction = sphere.cube_to_erp(run(self.correction, maps)[..., None], shape)[..., 0]
        around = sphere.blur(average[..., None], _AROUND)[..., 0]
        drawn = (around * (average / around) ** sharpness) ** contrast * jnp.exp(correction)
        if self.takes_target:  # The target's prior was fitted together with its blur.
            drawn = sphere.blur(drawn[..., None], self.flat_model.viewing(target).blur)[..., 0]
        # A mean of few maps is mostly chance along each row, and so that part is weighed apart.
        rows = (prior := _at_mean_1(prior, (-2, -1))).mean(-1, keepdims=True)
        return drawn * rows**pull * (prior / rows) ** sides

    def prior(self, target: Target) -> Array:
        bias = self.equator_bias[...]
        if not self.takes_target:
            return close_seam(bias)
        return self.flat_model.viewing(target).prior(bias.shape)

    def sphere_maps(self, panoramas: Array, run: Runner, target: Target) -> Outputs:
        return self._fused(self.base_maps(panoramas, run), run, target, ())

    def baseline_maps(self, panoramas: Array, run: Runner, target: Target) -> Outputs:
        """The fixed fusions of the same base maps, under the same bias, and that bias alone."""
        return self._fused(self.base_maps(panoramas, run), run, target, FUSIONS)

    def _fused(self, maps: Array, run: Runner, target: Target, fixed: Any) -> Outputs:
        bias = self.prior(target)
        own = self.fused(maps, run, bias, target)
        shape = bias.shape[0], bias.shape[1]
        others = {fusion: sphere.fuse_cubes(maps, shape, fusion) for fusion in fixed}
        others |= {"equator_bias": jnp.ones_like(own)} if fixed else {}
        return {self.name: own} | {name: values * bias for name, values in others.items()}

    @property
    def name(self) -> str:
        return "fusion_cnn"

    @property
    def sphere_size(self) -> Shape:
        return 2 * self.settings.view_size, 4 * self.settings.view_size

    @property
    def takes_target(self) -> bool:
        return self.settings.prior == "latitude"


def _at_mean_1(maps: Array, axes: tuple[int, ...]) -> Array:
    """And above 0, for a logarithm."""
    return maps.clip(0) / maps.mean(axes, keepdims=True).clip(1e-30) + 1e-3
