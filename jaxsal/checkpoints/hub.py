"""Pretrained weights from Hugging Face, or from a local copy."""

import os
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from jaxsal.errors import InputError, first_line, require
from jaxsal.settings import IMAGENET_TRUNK, IMAGENET_VGG

DINOV2 = "facebook/dinov2-small"
MOBILENET = "timm/mobilenetv3_large_100.ra_in1k"

_FILE = "model.safetensors"
_REVISIONS = {DINOV2: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
# The environment variables that name a local file to use instead.
_LOCAL = {
    IMAGENET_TRUNK: "JAXSAL_TRUNK",
    DINOV2: "JAXSAL_DINOV2",
    MOBILENET: "JAXSAL_MOBILENET",
    IMAGENET_VGG: "JAXSAL_VGG16",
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
    if source in _LOCAL and (local := os.environ.get(_LOCAL[str(source)])):
        source = Path(local)
    is_file = isinstance(source, Path) or source.endswith(".safetensors") or Path(source).is_file()
    path = Path(source) if is_file else _download(str(source))
    require(path.is_file(), f"no such file: {path}")
    return path


def _download(name: str) -> Path:
    import huggingface_hub as hub

    hub.logging.set_verbosity_error()
    revision = _REVISIONS.get(name)
    try:
        cached = hub.try_to_load_from_cache(name, _FILE, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hub.hf_hub_download(name, _FILE, revision=revision))
    except Exception as error:  # The types vary with the hub's version and HTTP client.
        offline = f"set {_LOCAL[name]} to" if name in _LOCAL else "name"
        reason = first_line(error.__cause__ or error)[:120]
        raise InputError(
            f"cannot download {name} from Hugging Face ({reason}); "
            f"to work offline, {offline} a copy of its {_FILE}"
        ) from None
