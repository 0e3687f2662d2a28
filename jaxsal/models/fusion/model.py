"""The cubemap framework: a flat model on 30 faces, fused by a CNN under an equator bias."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal import sphere
from jaxsal.checkpoints.description import describe, rebuilt
from jaxsal.checkpoints.loading import load_model
from jaxsal.choices import Target
from jaxsal.errors import InputError, require
from jaxsal.io.resizing import Shape
from jaxsal.models.fusion.network import FusionCNN
from jaxsal.nn.family import edition, named_models
from jaxsal.nn.model import Model, Outputs, Runner
from jaxsal.nn.viewing import VIEWING
from jaxsal.settings import require_positive
from jaxsal.sphere.fusion import FUSIONS, close_seam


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

    def __post_init__(self) -> None:
        require_positive(self, "view_size", "face_size", "widths")


@dataclass(frozen=True, eq=False)
class _Attached:
    """A base model that Flax does not see, and so that no checkpoint holds."""

    model: Model | None = None


class FusionModel(Model):
    """`base` is the flat model, where that is a checkpoint; one with a name is not copied in."""

    Settings = FusionSettings
    projection = "sphere"
    attached = _Attached()

    def __init__(
        self,
        settings: FusionSettings,
        base: Model | None = None,
        *,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        self.base = base
        self.cnn = FusionCNN(
            widths=settings.widths, padding=settings.padding, dtype=dtype, rngs=rngs
        )
        height = max(2 * settings.face_size, 128)
        self.equator_bias: nnx.Variable[Array] = nnx.Variable(jnp.ones((height, 2 * height)))
        self.settings = replace(settings, base=edition(settings.base))

    def base_maps(self, panoramas: Array, run: Runner) -> Array:
        """Steps 1 and 2 of the pipeline: [n, 5, 6, size, size]."""
        settings, base = self.settings, self.base or self.attached.model
        if base is None:
            raise InputError(
                f"this checkpoint was trained over the function {settings.base}, and no checkpoint "
                "may choose code to run: name the function with --base, or base= in Python"
            )
        require(base.projection == "flat", f"the base {settings.base} must be a flat model")
        sizes = settings.view_size, settings.face_size
        return base.cube_maps(panoramas, run, *sizes, jointly=settings.scale == "sphere")

    def fuse(self, maps: Array) -> Array:
        """Steps 3 and 4: from the base's maps to one cube, [n, 6, size, size]."""
        stacks = sphere.stack_cubes(maps, self.settings.stacking)
        faces = self.cnn(rearrange(stacks, "n f h w c -> (n f) h w c"))
        return faces.reshape(stacks.shape[:-1])

    def sphere_maps(self, panoramas: Array, run: Runner, target: Target) -> Outputs:
        return self._fused(self.base_maps(panoramas, run), run, target, ())

    def baseline_maps(self, panoramas: Array, run: Runner, target: Target) -> Outputs:
        """The fixed fusions of the same base maps, under the same bias, and that bias alone."""
        return self._fused(self.base_maps(panoramas, run), run, target, FUSIONS)

    def _fused(self, maps: Array, run: Runner, target: Target, fixed: Any) -> Outputs:
        bias = self.equator_bias[...]
        shape = bias.shape[0], bias.shape[1]
        bias = VIEWING[target].prior(shape) if self.takes_target else close_seam(bias)
        fused = {self.name: sphere.cube_to_erp(run(self.fuse, maps)[..., None], shape)[..., 0]}
        fused |= {fusion: sphere.fuse_cubes(maps, shape, fusion) for fusion in fixed}
        fused |= {"equator_bias": jnp.ones_like(fused[self.name])} if fixed else {}
        return {name: values * bias for name, values in fused.items()}

    @property
    def name(self) -> str:
        return "fusion_cnn"

    @property
    def sphere_size(self) -> Shape:
        return 2 * self.settings.view_size, 4 * self.settings.view_size

    @property
    def takes_target(self) -> bool:
        return self.settings.prior == "latitude"

    def attach(self, base: Model | None) -> None:
        if self.base is None and self.settings.base in named_models():
            base = load_model(self.settings.base, dtype=self.cnn.dtype)
        self.attached = _Attached(base)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"base": self.base and describe(self.base)}

    @classmethod
    def rebuilt(cls, about: Mapping[str, Any], dtype: DTypeLike, **parts: Any) -> Self:
        return super().rebuilt(
            about, dtype, base=about.get("base") and rebuilt(about["base"], dtype)
        )
