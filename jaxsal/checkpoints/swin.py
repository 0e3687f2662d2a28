"""ImageNet weights for the Swin-T trunk, without PyTorch."""

import logging
import os
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file

from jaxsal.checkpoints.torch_layout import Renames, fill, rename
from jaxsal.errors import InputError, first_line, require
from jaxsal.models import SwinEncoder
from jaxsal.settings import IMAGENET_TRUNK

_FILE = "model.safetensors"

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
    path = trunk_file(source)
    try:
        tensors = {rename(name, _TIMM_TO_TORCHVISION): t for name, t in load_file(path).items()}
    except SafetensorError as error:
        raise InputError(f"{path} is not a safetensors file: {first_line(error)}") from None
    used = {name: tensor for name, tensor in tensors.items() if not name.startswith(_CLASSIFIER)}
    fill(trunk, used, TO_TORCHVISION, path)


def trunk_file(source: str | Path = IMAGENET_TRUNK) -> Path:
    """The environment variable JAXSAL_TRUNK names a local file to use in place of the default."""
    if source == IMAGENET_TRUNK and (local := os.environ.get("JAXSAL_TRUNK")):
        source = Path(local)
    is_file = isinstance(source, Path) or source.endswith(".safetensors") or Path(source).is_file()
    path = Path(source) if is_file else _download(str(source))
    require(path.is_file(), f"no such file: {path}")
    return path


def _download(name: str) -> Path:
    import huggingface_hub as hub

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        cached = hub.try_to_load_from_cache(name, _FILE)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(name, _FILE))
    except Exception as error:  # The types vary with the hub's version and HTTP client.
        raise InputError(
            f"cannot download {name} from Hugging Face ({first_line(error)[:120]}); "
            f"to work offline, set JAXSAL_TRUNK to a copy of its {_FILE}"
        ) from None
