"""MDS-ViTNet (Polezhaev et al. 2024): a Swin trunk and two decoders."""

from collections.abc import Sequence
from functools import partial

import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.models.mds.decoder import Decoder
from jaxsal.nn.randomness import Randomness, drop, fold_keys
from jaxsal.trunks.swin import SwinEncoder


class MDSViTNet(nnx.Module):
    """RGB in [0, 1] at `input_size` to both decoders' maps, [n, height, width, 2].

    `CNNMerge` makes one map of them. The defaults are the published network. What is random in
    training draws on the `keys` that a call is given, one an example, or else on its own.

    Args:
        input_size: the (height, width) of the images, in multiples of 32.
        encoder_widths, encoder_heads, decoder_widths: see `Decoder`.
        trunk_width, trunk_depths, stochastic_depth, remat: see `SwinEncoder`.
        feature_norm: standardise the trunk's maps channel by channel; not in the paper.
        feature_dropout: in training, zero this share of their channels; not in the paper.
        sampled_tokens: see `TransformerEncoder`; not in the paper.
        dtype: what the layers compute in.
        rngs: for the initial weights, and for training.
    """

    def __init__(
        self,
        *,
        input_size: tuple[int, int] = (288, 384),
        encoder_widths: Sequence[int] = (768, 768, 512),
        encoder_heads: Sequence[int] = (12, 12, 8),
        decoder_widths: Sequence[int] = (256, 128, 64, 32),
        trunk_width: int = 96,
        trunk_depths: Sequence[int] = (2, 2, 6),
        stochastic_depth: float = 0.2,
        feature_norm: bool = False,
        feature_dropout: float = 0.0,
        sampled_tokens: int = 0,
        remat: bool = False,
        dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
    ):
        self.trunk = SwinEncoder(
            width=trunk_width,
            depths=trunk_depths,
            stochastic_depth=stochastic_depth,
            remat=remat,
            dtype=dtype,
            rngs=rngs,
        )
        self.decoder1, self.decoder2 = (
            Decoder(
                input_size=input_size,
                stride=stride,
                channels=[trunk_width * stride // step for step in (4, 8, 16)],
                encoder_widths=encoder_widths,
                encoder_heads=encoder_heads,
                widths=decoder_widths,
                sampled_tokens=sampled_tokens,
                remat=remat,
                dtype=dtype,
                rngs=rngs,
            )
            for stride in (32, 16)
        )
        channels = self.trunk.channels if feature_norm else []
        plain = partial(nnx.BatchNorm, momentum=0.9, use_bias=False, use_scale=False, rngs=rngs)
        self.feature_norms = nnx.List([plain(count, dtype=dtype) for count in channels])
        self.randomness, self.feature_dropout = Randomness(rngs), feature_dropout

    def __call__(
        self, images: Float[Array, "n h w 3"], keys: Array | None = None
    ) -> Float[Array, "n h w 2"]:
        return self.decode(self.trunk(images, fold_keys(keys, 0)), fold_keys(keys, 1))

    def decode(
        self, features: Sequence[Array], keys: Array | None = None
    ) -> Float[Array, "n h w 2"]:
        """Both maps from the trunk's six, which may have been computed earlier."""
        keys = self.randomness(keys, len(features[0]))
        if self.feature_norms:
            features = [
                norm(feature) for norm, feature in zip(self.feature_norms, features, strict=True)
            ]
        x1, x2, x3, x4, x5, x6 = (
            drop(feature, self.feature_dropout, fold_keys(keys, index), channels=True)
            for index, feature in enumerate(features)
        )
        first = self.decoder1([x6, x4, x2], fold_keys(keys, 6))
        return jnp.stack([first, self.decoder2([x5, x3, x1], fold_keys(keys, 7))], axis=-1)
