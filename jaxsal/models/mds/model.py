"""MDS-ViTNet and, after its second stage, CNN-Merge."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal.errors import require
from jaxsal.hardware import LEAST_MEMORY
from jaxsal.image import resize, to_float, to_unit_sum
from jaxsal.io.resizing import Shape
from jaxsal.models.mds.merge import CNNMerge
from jaxsal.models.mds.network import MDSViTNet
from jaxsal.nn.model import Model, Outputs, Runner
from jaxsal.settings import parse, require_positive
from jaxsal.trunks.hub import IMAGENET_TRUNK


@dataclass(frozen=True)
class MergeSettings:
    widths: tuple[int, int, int] = (32, 64, 128)

    def __post_init__(self) -> None:
        require_positive(self, "widths")


@dataclass(frozen=True)
class MDSSettings:
    input_size: tuple[int, int] = (288, 384)
    antialias: bool = True
    trunk: str = IMAGENET_TRUNK
    freeze_trunk: bool = False
    trunk_width: int = 96
    trunk_depths: tuple[int, int, int] = (2, 2, 6)
    encoder_widths: tuple[int, int, int] = (768, 768, 512)
    encoder_heads: tuple[int, int, int] = (12, 12, 8)
    decoder_widths: tuple[int, int, int, int] = (256, 128, 64, 32)
    stochastic_depth: float = 0.2
    feature_norm: bool = False
    feature_dropout: float = 0.0
    sampled_tokens: int = 0
    remat: bool = False

    def __post_init__(self) -> None:
        require_positive(self, "input_size", "trunk_width", "encoder_widths", "encoder_heads")
        require_positive(self, "decoder_widths")
        require(max(self.stochastic_depth, self.feature_dropout) < 1, "drop rates must be below 1")


class MDSModel(Model):
    Settings = MDSSettings
    extra_metrics = ("threshold_auc",)
    has_any_scale = False
    compiler_options = LEAST_MEMORY

    def __init__(
        self,
        settings: MDSSettings,
        merge: MergeSettings | None = None,
        *,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        shape = asdict(settings)
        del shape["antialias"], shape["trunk"], shape["freeze_trunk"]
        self.network = MDSViTNet(**shape, dtype=dtype, rngs=rngs)
        self.merge = CNNMerge(widths=merge.widths, dtype=dtype, rngs=rngs) if merge else None
        self.settings, self.merge_settings = settings, merge

    def stages(self, images: Array) -> tuple[Array, ...]:
        """The final map, and both decoders'. Before the second stage it is their mean."""
        pair = self.network(images)
        maps = jnp.moveaxis(pair, -1, 0)
        return self.merge(pair) if self.merge else to_unit_sum(maps).mean(0), *maps

    def forward(self, images: Array) -> Array:
        return self.stages(images)[0]

    @property
    def name(self) -> str:
        return "merged" if self.merge else "decoder_mean"

    @property
    def input_size(self) -> Shape | None:
        return self.settings.input_size if self.settings.antialias else None

    def fitted(self, images: Array) -> Array:
        size, antialias = self.settings.input_size, self.settings.antialias
        is_fit = images.shape[-3:-1] == size
        return images if is_fit else resize(to_float(images), size, antialias=antialias)

    def maps(self, images: Array, run: Runner) -> Outputs:
        stages = run(self.stages, self.fitted(images))
        return dict(zip((self.name, "decoder_1", "decoder_2"), stages, strict=True))

    def published_trunk(self) -> str | None:
        is_published = self.settings.freeze_trunk and self.settings.trunk == IMAGENET_TRUNK
        return "network.trunk" if is_published else None

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"merge": self.merge_settings and asdict(self.merge_settings)}

    @classmethod
    def rebuilt(cls, about: Mapping[str, Any], dtype: DTypeLike, **parts: Any) -> Self:
        merge = about.get("merge") and parse(MergeSettings, about["merge"])
        return super().rebuilt(about, dtype, merge=merge)
