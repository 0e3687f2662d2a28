"""The families of models, and their networks in Flax NNX.

Call `.eval()` before inference, and `.train()` to turn on dropout and the batch norms' statistics.
"""

from jaxsal.models.readout import Readout  # isort: skip  (first, as its names are listed first)
from jaxsal.models import classic, temporal  # noqa: F401
from jaxsal.models.fusion import FusionCNN
from jaxsal.models.mds import CNNMerge, Decoder, MDSViTNet
from jaxsal.models.msi_net import MSINet
from jaxsal.models.salgan import Discriminator, SalGAN
from jaxsal.nn.transformer import TransformerEncoder
from jaxsal.trunks.dinov2 import DINOv2
from jaxsal.trunks.mobilenet import MobileNetV3
from jaxsal.trunks.swin import SwinEncoder
from jaxsal.trunks.vgg import VGG16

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
