"""DINOv2's small vision transformer (Oquab et al. 2023)."""

import jax.numpy as jnp
import numpy as np
from einops import rearrange
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.image import resize
from jaxsal.nn.layers import Linear, imagenet_scaled, layer_norm
from jaxsal.nn.torch_layout import Renames, fill
from jaxsal.nn.transformer import TransformerLayer
from jaxsal.trunks.hub import DINOV2, read_tensors
from jaxsal.trunks.trunk import Trunk, register_trunk

_PATCH, _GRID, _WIDTH, _HEADS, _DEPTH = 14, 37, 384, 6, 12
_FEATURES = (3, 7, 9, 11)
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


class DINOv2(Trunk):
    """RGB in [0, 1] to the normalised patch tokens after blocks 4, 8, 10 and 12, at stride 14.

    The layer scales of the original are part of the weights that they follow.

    Args:
        dtype: what the layers compute in.
        rngs: for the initial weights, which `load_pretrained()` replaces.
    """

    channels = (_WIDTH,) * len(_FEATURES)
    upsample, is_downloaded = 2, True

    def __init__(self, *, dtype: DTypeLike = jnp.float32, rngs: nnx.Rngs):
        self.embed = Linear(3 * _PATCH**2, _WIDTH, dtype=dtype, rngs=rngs)
        self.class_token = nnx.Param(jnp.zeros(_WIDTH))
        self.positions = nnx.Param(jnp.zeros((_GRID, _GRID, _WIDTH)))
        self.blocks = nnx.List(
            [TransformerLayer(_WIDTH, _HEADS, dtype=dtype, rngs=rngs) for _ in range(_DEPTH)]
        )
        self.top = layer_norm(_WIDTH, 1e-6, dtype, rngs)

    def __call__(self, images: Float[Array, "n h w 3"]) -> list[Array]:
        count, height, width, _ = images.shape
        require(height % _PATCH == width % _PATCH == 0, f"sides must be multiples of {_PATCH}")
        grid = height // _PATCH, width // _PATCH
        patches = rearrange(
            imagenet_scaled(images), "n (h y) (w x) c -> n h w (y x c)", y=_PATCH, x=_PATCH
        )
        positions = resize(self.positions[...], grid, method="bicubic", antialias=False)
        tokens = rearrange(self.embed(patches) + positions, "n h w c -> n (h w) c")
        x = jnp.concatenate(
            [jnp.broadcast_to(self.class_token[...], (count, 1, _WIDTH)), tokens], 1
        )
        features = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in _FEATURES:
                features.append(self.top(x[:, 1:]).reshape(count, *grid, _WIDTH))
        return features

    def load_pretrained(self) -> None:
        tensors = read_tensors(DINOV2)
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
        fill(self, tensors, _THEIR_NAMES, DINOV2)


register_trunk("dinov2", DINOv2)
