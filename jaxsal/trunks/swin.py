"""Swin-T (Liu et al. 2021) without its last stage, padding as torchvision does."""

from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.nn.layers import MLP, Conv, Linear, call, imagenet_scaled, layer_norm
from jaxsal.nn.randomness import Randomness, drop, fold_keys
from jaxsal.nn.torch_layout import Renames, fill, rename
from jaxsal.trunks.hub import IMAGENET_TRUNK, read_tensors
from jaxsal.trunks.trunk import Trunk, register_trunk

_WINDOW = 7
_EPSILON = 1e-5
_HEAD_WIDTH = 32
_LAST_STAGE_BLOCKS = 2
TO_TORCHVISION: Renames = (
    (r"\bembed\.", "features.0.0."),
    (r"\bembed_norm\.", "features.0.2."),
    (r"\bmergings\.(\d)\.", lambda m: f"features.{2 * int(m[1]) + 2}."),
    (r"\bstages\.(\d)\.", lambda m: f"features.{2 * int(m[1]) + 1}."),
    (r"(features.*)\.attention_norm\.", r"\1.norm1."),
    (r"(features.*)\.mlp_norm\.", r"\1.norm2."),
    (r"(features.*)\.mlp\.expand\.", r"\1.mlp.0."),
    (r"(features.*)\.mlp\.contract\.", r"\1.mlp.3."),
    (r"\.attention\.out\.", ".attn.proj."),
    (r"\.attention\.qkv\.", ".attn.qkv."),
    (r"\.attention\.offset_bias", ".attn.relative_position_bias_table"),
    (r"\.reduce\.", ".reduction."),
)
# timm keeps a stage's merging at the start of the next stage.
_TIMM_TO_TORCHVISION: Renames = (
    (r"^patch_embed\.proj\.", "features.0.0."),
    (r"^patch_embed\.norm\.", "features.0.2."),
    (r"^layers\.(\d)\.downsample\.", lambda m: f"features.{2 * int(m[1])}."),
    (r"^layers\.(\d)\.blocks\.", lambda m: f"features.{2 * int(m[1]) + 1}."),
    (r"\.mlp\.fc1\.", ".mlp.0."),
    (r"\.mlp\.fc2\.", ".mlp.3."),
)
_CLASSIFIER = ("features.7.", "norm.", "head.")


class WindowAttention(nnx.Module):
    """Self-attention inside 7×7 windows, which are moved by 3 if `shifted`."""

    def __init__(self, width: int, *, shifted: bool, dtype: DTypeLike, rngs: nnx.Rngs):
        self.heads, self.shifted = max(width // _HEAD_WIDTH, 1), shifted
        self.qkv = Linear(width, 3 * width, dtype=dtype, rngs=rngs)
        self.out = Linear(width, width, dtype=dtype, rngs=rngs)
        offsets = (2 * _WINDOW - 1) ** 2
        self.offset_bias = nnx.Param(0.02 * jax.random.normal(rngs.params(), (offsets, self.heads)))

    def __call__(self, x: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
        _, height, width, channels = x.shape
        x = jnp.pad(x, [(0, 0), (0, -height % _WINDOW), (0, -width % _WINDOW), (0, 0)])
        padded = x.shape[1:3]
        shift = np.array([_WINDOW // 2 * (self.shifted and side > _WINDOW) for side in padded])
        query, key, value = rearrange(
            self.qkv(jnp.roll(x, -shift, (1, 2))),
            "n (y a) (x b) (three h d) -> three n (y x) h (a b) d",
            a=_WINDOW, b=_WINDOW, three=3, h=self.heads,
        )  # fmt: skip
        query *= (channels // self.heads) ** -0.5
        scores = jnp.matmul(query, key.mT, preferred_element_type=jnp.float32)
        scores += self.offset_bias[...].T[:, _offset_index()]
        if shift.any():
            region = jnp.asarray(_regions(padded, shift))[:, None]
            scores += jnp.where(region[..., None] == region[..., None, :], 0, -100)
        x = rearrange(
            jax.nn.softmax(scores).astype(value.dtype) @ value,
            "n (y x) h (a b) d -> n (y a) (x b) (h d)",
            a=_WINDOW, y=padded[0] // _WINDOW,
        )  # fmt: skip
        return self.out(jnp.roll(x, shift, (1, 2))[:, :height, :width])


class SwinBlock(nnx.Module):
    """Window attention and an MLP, each skipped at `drop_rate` when there are keys."""

    def __init__(
        self, width: int, *, shifted: bool, drop_rate: float, dtype: DTypeLike, rngs: nnx.Rngs
    ):
        self.attention_norm = layer_norm(width, _EPSILON, dtype, rngs)
        self.attention = WindowAttention(width, shifted=shifted, dtype=dtype, rngs=rngs)
        self.mlp_norm = layer_norm(width, _EPSILON, dtype, rngs)
        self.mlp = MLP(width, dtype=dtype, rngs=rngs)
        self.drop_rate = drop_rate

    def __call__(self, x: Array, keys: Array | None = None) -> Array:
        x += drop(self.attention(self.attention_norm(x)), self.drop_rate, fold_keys(keys, 0))
        return x + drop(self.mlp(self.mlp_norm(x)), self.drop_rate, fold_keys(keys, 1))


class PatchMerging(nnx.Module):
    """Halve the grid and double the channels."""

    def __init__(self, width: int, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.norm = layer_norm(4 * width, _EPSILON, dtype, rngs)
        self.reduce = Linear(4 * width, 2 * width, use_bias=False, dtype=dtype, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        x = jnp.pad(x, [(0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)])
        return self.reduce(self.norm(rearrange(x, "n (h a) (w b) c -> n h w (b a c)", a=2, b=2)))


class SwinEncoder(Trunk):
    """RGB in [0, 1], of any size, to the six maps after each stage and each merging.

    They have strides 4, 8, 8, 16, 16, 32 and 1, 2, 2, 4, 4, 8 times `width` channels.

    Args:
        width, depths: the first stage's channels, and each stage's blocks; the defaults are Swin-T.
        stochastic_depth: the rate at which Swin-T's twelfth block would be skipped in training.
        remat: compute each block's activations again for the gradient, to save memory.
        dtype: what the layers compute in.
        rngs: for the initial weights, and for training.
    """

    is_downloaded = True

    def __init__(
        self,
        *,
        width: int = 96,
        depths: Sequence[int] = (2, 2, 6),
        stochastic_depth: float = 0.2,
        remat: bool = False,
        dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
    ):
        self.embed = Conv(3, width, (4, 4), 4, padding="VALID", dtype=dtype, rngs=rngs)
        self.embed_norm = layer_norm(width, _EPSILON, dtype, rngs)
        rates = iter(np.linspace(0, stochastic_depth, sum(depths) + _LAST_STAGE_BLOCKS).tolist())
        self.stages: nnx.List = nnx.List()
        self.mergings: nnx.List = nnx.List()
        for stage, depth in enumerate(depths):
            wide = width * 2**stage
            blocks = [
                SwinBlock(wide, shifted=i % 2 == 1, drop_rate=next(rates), dtype=dtype, rngs=rngs)
                for i in range(depth)
            ]
            self.stages.append(nnx.List(blocks))
            self.mergings.append(PatchMerging(wide, dtype=dtype, rngs=rngs))
        self.channels = tuple(width * times for times in (1, 2, 2, 4, 4, 8))
        self.randomness, self.remat = Randomness(rngs), remat

    def __call__(self, images: Float[Array, "n h w 3"], keys: Array | None = None) -> list[Array]:
        normal, keys = imagenet_scaled(images), self.randomness(keys, len(images))
        x, features = self.embed_norm(self.embed(normal)), []
        for stage, (blocks, merging) in enumerate(zip(self.stages, self.mergings, strict=True)):
            for index, block in enumerate(blocks):
                x = call(block, x, fold_keys(fold_keys(keys, stage), index), remat=self.remat)
            features += [x, x := merging(x)]
        return features

    def load_pretrained(self) -> None:
        load_imagenet_trunk(self)


register_trunk("swin", SwinEncoder)


def load_imagenet_trunk(trunk: SwinEncoder, source: str | Path = IMAGENET_TRUNK) -> None:
    """Give a Swin-T its ImageNet weights, without PyTorch.

    Args:
        trunk: the module, which is changed in place.
        source: a Hugging Face name, or a safetensors file with timm's or torchvision's names.
    """
    tensors = {rename(name, _TIMM_TO_TORCHVISION): t for name, t in read_tensors(source).items()}
    used = {name: tensor for name, tensor in tensors.items() if not name.startswith(_CLASSIFIER)}
    fill(trunk, used, TO_TORCHVISION, source)


def _offset_index() -> np.ndarray:
    """[49, 49]: the entry of the bias table for each pair of places in a window."""
    y, x = np.indices((_WINDOW, _WINDOW)).reshape(2, -1)
    place = y * (2 * _WINDOW - 1) + x
    return place[:, None] - place + place[-1]


def _regions(padded: Sequence[int], shift: np.ndarray) -> np.ndarray:
    """[windows, 49]: tokens that the roll brought together from opposite edges differ."""
    y, x = (np.arange(side) >= side - moved for side, moved in zip(padded, shift, strict=True))
    return rearrange(2 * y[:, None] + x, "(y a) (x b) -> (y x) (a b)", a=_WINDOW, b=_WINDOW)
