"""Pretrained weights from Hugging Face, or from a local copy."""

import os
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from jaxsal.errors import InputError, first_line, require

DINOV2 = "facebook/dinov2-small"
DINOV2_BASE = "facebook/dinov2-base"
SIGLIP2 = "google/siglip2-base-patch16-384"
MOBILENET = "timm/mobilenetv3_large_100.ra_in1k"
IMAGENET_TRUNK = "timm/swin_tiny_patch4_window7_224.ms_in1k"
IMAGENET_VGG = "timm/vgg16.tv_in1k"

_FILE = "model.safetensors"
# Each one's revision, and the environment variable that names a local file to use instead.
PINNED = {
    DINOV2: ("ed25f3a31f01632728cabb09d1542f84ab7b0056", "JAXSAL_DINOV2"),
    DINOV2_BASE: ("f9e44c814b77203eaa57a6bdbbd535f21ede1415", "JAXSAL_DINOV2_BASE"),
    SIGLIP2: ("f775b65a79762255128c981547af89addcfe0f88", "JAXSAL_SIGLIP2"),
    MOBILENET: ("96f46a1c52932f27492dff66c72378eb99b443a7", "JAXSAL_MOBILENET"),
    IMAGENET_TRUNK: ("4cc3a7275b50b53a7bec45f32c236ebe64227cff", "JAXSAL_TRUNK"),
    IMAGENET_VGG: ("b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", "JAXSAL_VGG16"),
}


def read_tensors(source: str | Path, *, prefix: str = "") -> dict[str, np.ndarray]:
    """The tensors of a Hugging Face name or a safetensors file."""
    path = weights_file(source)
    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in file.keys() if name.startswith(prefix)}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(
            f"{path} is not a whole safetensors file ({first_line(error)}); delete or replace it"
        ) from None


def weights_file(source: str | Path) -> Path:
    if source in PINNED and (local := os.environ.get(PINNED[str(source)][1])):
        source = Path(local)
    is_file = isinstance(source, Path) or source.endswith(".safetensors") or Path(source).is_file()
    path = Path(source) if is_file else _download(str(source))
    require(path.is_file(), f"no such file: {path}")
    return path


def _download(name: str) -> Path:
    import huggingface_hub as hub

    revision, variable = PINNED.get(name, (None, None))
    try:
        cached = hub.try_to_load_from_cache(name, _FILE, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hub.hf_hub_download(name, _FILE, revision=revision))
    except Exception as error:  # The types vary with the hub's version and HTTP client.
        offline = f"set {variable} to" if variable else "name"
        reason = first_line(error.__cause__ or error)[:120]
        raise InputError(
            f"cannot download {name} from Hugging Face ({reason}); "
            f"to work offline, {offline} a copy of its {_FILE}"
        ) from None
