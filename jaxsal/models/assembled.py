"""What a checkpoint holds: the networks of one pipeline, with the settings that shaped them."""

import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal.models.dinov2 import DINOv2
from jaxsal.models.fusion import FusionCNN
from jaxsal.models.mds_vitnet import MDSViTNet
from jaxsal.models.merge import CNNMerge
from jaxsal.models.mobilenet import MobileNetV3
from jaxsal.models.msi_net import MSINet
from jaxsal.models.readout import Committee, Readout
from jaxsal.models.salgan import Discriminator, SalGAN
from jaxsal.settings import FusionSettings, MDSSettings, MergeSettings, ReadoutSettings, VGGSettings


class FusionModel(nnx.Module):
    """The fusion CNN and the equator bias, whose shape is the shape of the model's maps.

    `base` is the flat model, where that is neither shipped nor a function.
    """

    def __init__(
        self,
        settings: FusionSettings,
        *,
        base: "Model | None" = None,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        self.base = base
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


class ReadoutModel(nnx.Module):
    """A trunk and its readout. `latitudes` is what training has added to the log latitude prior."""

    def __init__(self, settings: ReadoutSettings, *, dtype: DTypeLike, rngs: nnx.Rngs):
        is_coarse = settings.trunk == "dinov2"
        self.trunk = (DINOv2 if is_coarse else MobileNetV3)(dtype=dtype, rngs=rngs)
        options = {"width": settings.width, "upsample": 2 if is_coarse else 1}
        self.readout = Committee(
            [
                Readout(
                    self.trunk.channels,
                    **options,
                    dropout=settings.feature_dropout,
                    dtype=dtype,
                    rngs=rngs,
                )
                for _ in range(settings.members)
            ]
        )
        self.latitudes = nnx.Param(jnp.zeros(19))
        self.settings = settings


class MSIModel(nnx.Module):
    def __init__(self, settings: VGGSettings, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.network = MSINet(width=settings.width, dtype=dtype, rngs=rngs)
        self.settings = settings


class SalGANModel(nnx.Module):
    def __init__(self, settings: VGGSettings, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.network = SalGAN(width=settings.width, dtype=dtype, rngs=rngs)
        self.discriminator = Discriminator(settings.input_size, rngs=rngs)
        self.settings = settings


Model = FusionModel | MDSModel | ReadoutModel | MSIModel | SalGANModel
