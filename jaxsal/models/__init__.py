"""Networks in Flax NNX. Call `.eval()` before inference and `.train()` before training."""

from jaxsal.models.decoder import Decoder
from jaxsal.models.fusion import FusionCNN
from jaxsal.models.mds_vitnet import MDSViTNet
from jaxsal.models.merge import CNNMerge
from jaxsal.models.swin import SwinEncoder
from jaxsal.models.transformer import TransformerEncoder

__all__ = ["CNNMerge", "Decoder", "FusionCNN", "MDSViTNet", "SwinEncoder", "TransformerEncoder"]
