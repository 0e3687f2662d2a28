"""ImageNet weights for the Swin-T trunk, without PyTorch."""

from pathlib import Path

from jaxsal.checkpoints.hub import read_tensors
from jaxsal.checkpoints.torch_layout import Renames, fill, rename
from jaxsal.models import SwinEncoder
from jaxsal.settings import IMAGENET_TRUNK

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


def load_imagenet_trunk(trunk: SwinEncoder, source: str | Path = IMAGENET_TRUNK) -> None:
    """Fill `trunk` from a Hugging Face name or a safetensors file of timm's or torchvision's."""
    tensors = {rename(name, _TIMM_TO_TORCHVISION): t for name, t in read_tensors(source).items()}
    used = {name: tensor for name, tensor in tensors.items() if not name.startswith(_CLASSIFIER)}
    fill(trunk, used, TO_TORCHVISION, source)
