"""The image tower of SigLIP 2's base model (Tschannen et al. 2025), which has learned to read."""

import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.image import resize
from jaxsal.nn.torch_layout import Renames, fill
from jaxsal.trunks.hub import SIGLIP2, read_tensors
from jaxsal.trunks.trunk import register_trunk
from jaxsal.trunks.vit import VisionTransformer

_GRID, _FEATURES, _PREFIX = 24, (5, 8, 10), "vision_model."
_THEIR_NAMES: Renames = (
    (r"^blocks\.", "encoder.layers."),
    (r"\.attention_norm\.", ".layer_norm1."),
    (r"\.mlp_norm\.", ".layer_norm2."),
    (r"\.(query|key|value)\.", lambda match: f".self_attn.{match[1][0]}_proj."),
    (r"\.out\.", ".self_attn.out_proj."),
    (r"\.expand\.", ".fc1."),
    (r"\.contract\.", ".fc2."),
    (r"^top\.", "post_layernorm."),
    (r"^embed\.", "embeddings.patch_embedding."),
)


class SigLIP2(VisionTransformer):
    """RGB in [0, 1] to the normalised patch tokens after blocks 6, 9 and 11, at stride 16.

    An image is resized to the nearest whole number of patches.

    Args:
        dtype: what the layers compute in.
        rngs: for the initial weights, which `load_pretrained()` replaces.
    """

    channels, stride = (768,) * len(_FEATURES), 16

    def __init__(self, *, dtype: DTypeLike = jnp.float32, rngs: nnx.Rngs):
        super().__init__(_GRID, tanh_gelu=True, dtype=dtype, rngs=rngs)

    def __call__(self, images: Float[Array, "n h w 3"]) -> list[Array]:
        height, width = (round(side / self.stride) * self.stride for side in images.shape[1:3])
        return self.features(2 * resize(images, (height, width)) - 1, _FEATURES)

    def load_pretrained(self) -> None:
        tensors = {
            name.removeprefix(_PREFIX): tensor
            for name, tensor in read_tensors(SIGLIP2, prefix=_PREFIX).items()
            if not name.startswith(f"{_PREFIX}head.")
        }
        positions = tensors.pop("embeddings.position_embedding.weight")
        tensors["positions"] = positions.reshape(self.positions.shape)
        patches = "embeddings.patch_embedding.weight"
        tensors[patches] = rearrange(tensors[patches], "o c y x -> o (y x c)")
        fill(self, tensors, _THEIR_NAMES, SIGLIP2)


register_trunk("siglip2", SigLIP2)
