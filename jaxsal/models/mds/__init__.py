"""MDS-ViTNet (Polezhaev et al. 2024)."""

from jaxsal.models.mds.convert import read_authors_files
from jaxsal.models.mds.decoder import Decoder
from jaxsal.models.mds.merge import CNNMerge
from jaxsal.models.mds.model import MDSModel
from jaxsal.models.mds.network import MDSViTNet
from jaxsal.models.mds.recipe import MDSRun, MergeRun
from jaxsal.nn.family import WEIGHTS, Converter, register

__all__ = ["CNNMerge", "Decoder", "MDSModel", "MDSRun", "MDSViTNet", "MergeRun"]

register(
    "mds",
    MDSModel,
    recipes=[MDSRun, MergeRun],
    named={"mds-small": WEIGHTS / "mds-small.safetensors"},
    converter=Converter(
        "mds-vitnet", read_authors_files, ("ViT_multidecoder.pth", "CNNMerge.pth"), "its authors"
    ),
)
