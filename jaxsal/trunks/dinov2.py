"""DINOv2's small and base vision transformers (Oquab et al. 2023)."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from einops import rearrange
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.nn.layers import imagenet_scaled
from jaxsal.nn.torch_layout import Renames, fill
from jaxsal.trunks.hub import DINOV2, DINOV2_BASE, read_tensors
from jaxsal.trunks.trunk import register_trunk
from jaxsal.trunks.vit import VisionTransformer

_GRID, _FEATURES = 37, (3, 7, 9, 11)
_THEIR_NAMES: Renames = (
    (r"^blocks\.", "encoder.layer."),
    (r"\.attention_norm\.", ".norm1."),
    (r"\.mlp_norm\.", ".norm2."),
    (r"\.(query|key|value)\.", r".attention.attention.\1."),
    (r"\.out\.", ".attention.output.dense."),
    (r"\.expand\.", ".fc1."),
    (r"\.contract\.", ".fc2."),
    (r"^top\.", "layernorm."),
)


class DINOv2(VisionTransformer):
    """RGB in [0, 1] to the normalised patch tokens after blocks 4, 8, 10 and 12, at stride 14.

    The layer scales of the original are part of the weights that they follow.

    Args:
        dtype: what the layers compute in.
        rngs: for the initial weights, which `load_pretrained()` replaces.
    """

    channels, stride = (384,) * len(_FEATURES), 14
    source: ClassVar[str] = DINOV2

    def __init__(self, *, dtype: DTypeLike = jnp.float32, rngs: nnx.Rngs):
        super().__init__(_GRID, tanh_gelu=False, dtype=dtype, rngs=rngs)
        self.class_token = nnx.Param(jnp.zeros(self.channels[0]))

    def __call__(self, images: Float[Array, "n h w 3"]) -> list[Array]:
        return self.features(imagenet_scaled(images), _FEATURES, self.class_token[...])

    def load_pretrained(self) -> None:
        tensors = read_tensors(self.source)
        for layer in (f"encoder.layer.{index}" for index in range(len(self.blocks))):
            for number, scaled in ((1, "attention.output.dense"), (2, "mlp.fc2")):
                scale = tensors.pop(f"{layer}.layer_scale{number}.lambda1")
                tensors[f"{layer}.{scaled}.weight"] *= scale[:, None]
                tensors[f"{layer}.{scaled}.bias"] *= scale

        def embedding(name: str) -> np.ndarray:
            return tensors.pop(f"embeddings.{name}")

        embedding("mask_token")
        positions = embedding("position_embeddings")[0]
        tensors["class_token"] = embedding("cls_token") + positions[0]
        tensors["positions"] = positions[1:].reshape(self.positions.shape)
        patches = embedding("patch_embeddings.projection.weight")
        tensors["embed.weight"] = rearrange(patches, "o c y x -> o (y x c)")
        tensors["embed.bias"] = embedding("patch_embeddings.projection.bias")
        fill(self, tensors, _THEIR_NAMES, self.source)


class DINOv2Base(DINOv2):
    channels, source = (768,) * len(_FEATURES), DINOV2_BASE


register_trunk("dinov2", DINOv2)
register_trunk("dinov2-base", DINOv2Base)
