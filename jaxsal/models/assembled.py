"""What a checkpoint holds: the networks of one pipeline, with the settings that shaped them."""

import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal.models.fusion import FusionCNN
from jaxsal.models.mds_vitnet import MDSViTNet
from jaxsal.models.merge import CNNMerge
from jaxsal.settings import FusionSettings, MDSSettings, MergeSettings


class FusionModel(nnx.Module):
    """The fusion CNN and the equator bias, whose shape is the shape of the model's maps."""

    def __init__(self, settings: FusionSettings, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.cnn = FusionCNN(
            widths=settings.widths, padding=settings.padding, dtype=dtype, rngs=rngs
        )
        height = max(2 * settings.face_size, 128)
        self.equator_bias: nnx.Variable[Array] = nnx.Variable(jnp.ones((height, 2 * height)))
        self.settings = settings


class MDSModel(nnx.Module):
    """MDS-ViTNet and, after the second stage, CNN-Merge."""

    def __init__(
        self,
        settings: MDSSettings,
        merge: MergeSettings | None = None,
        *,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        self.network = MDSViTNet(
            input_size=settings.input_size,
            encoder_widths=settings.encoder_widths,
            encoder_heads=settings.encoder_heads,
            decoder_widths=settings.decoder_widths,
            trunk_width=settings.trunk_width,
            trunk_depths=settings.trunk_depths,
            stochastic_depth=settings.stochastic_depth,
            feature_norm=settings.feature_norm,
            feature_dropout=settings.feature_dropout,
            sampled_tokens=settings.sampled_tokens,
            remat=settings.remat,
            dtype=dtype,
            rngs=rngs,
        )
        self.merge = CNNMerge(widths=merge.widths, dtype=dtype, rngs=rngs) if merge else None
        self.settings, self.merge_settings = settings, merge


Model = FusionModel | MDSModel
