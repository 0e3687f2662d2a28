"""Networks in Flax NNX. Call `.eval()` before inference and `.train()` before training."""

from jaxsal.models.decoder import Decoder
from jaxsal.models.dinov2 import DINOv2
from jaxsal.models.fusion import FusionCNN
from jaxsal.models.mds_vitnet import MDSViTNet
from jaxsal.models.merge import CNNMerge
from jaxsal.models.mobilenet import MobileNetV3
from jaxsal.models.msi_net import MSINet
from jaxsal.models.readout import Readout
from jaxsal.models.salgan import Discriminator, SalGAN
from jaxsal.models.swin import SwinEncoder
from jaxsal.models.transformer import TransformerEncoder
from jaxsal.models.vgg import VGG16

__all__ = [
    "VGG16",
    "CNNMerge",
    "DINOv2",
    "Decoder",
    "Discriminator",
    "FusionCNN",
    "MDSViTNet",
    "MSINet",
    "MobileNetV3",
    "Readout",
    "SalGAN",
    "SwinEncoder",
    "TransformerEncoder",
]
