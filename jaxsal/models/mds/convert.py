"""Conversion of the MDS-ViTNet authors' PyTorch checkpoints."""

from collections.abc import Mapping
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxsal.errors import InputError
from jaxsal.models.mds.model import MDSModel, MDSSettings, MergeSettings
from jaxsal.nn.torch_layout import Renames, fill
from jaxsal.trunks.swin import TO_TORCHVISION

_CONVOLUTIONS: Renames = (
    (r"\bblocks\.(\d)\.conv\.", lambda m: f"conv{int(m[1]) + 1}."),
    (r"\bblocks\.(\d)\.norm\.", lambda m: f"batchnorm{int(m[1]) + 1}."),
    (r"\bhead\.conv\.", "conv7."),
)
_NETWORK: Renames = (
    *TO_TORCHVISION,
    (r"^trunk\.features\.", "encoder.encoder."),
    # They number each encoder after its feature map: 6, 4, 2 in decoder 1 and 5, 3, 1 in decoder 2.
    (
        r"^(decoder(\d))\.encoders\.(\d)",
        lambda m: f"{m[1]}.TransEncoder{7 - int(m[2]) - 2 * int(m[3])}",
    ),
    (r"^decoder", "decoder_"),
    (r"\.project\.", ".patch_embeddings."),
    (r"\.positions$", ".position_embeddings"),
    (r"(TransEncoder\d)\.norm\.", r"\1.transformer_encoder.encoder_norm."),
    (r"\.layers\.", ".transformer_encoder.layer."),
    (r"\.(query|key|value|out)\.", r".attn.\1."),
    (r"\.mlp_norm\.", ".ffn_norm."),
    (r"\.mlp\.expand\.", ".ffn.fc1."),
    (r"\.mlp\.contract\.", ".ffn.fc2."),
    *_CONVOLUTIONS,
)


def read_authors_files(*paths: Path) -> MDSModel:
    # The network's file has far more tensors than CNN-Merge's, so either order will do.
    merge, network = sorted(map(read_state_dict, paths), key=len)
    return from_state_dicts(network, merge)


def from_state_dicts(
    network: Mapping[str, np.ndarray], merge: Mapping[str, np.ndarray]
) -> MDSModel:
    """The model whose weights are those of ViT_multidecoder.pth and CNNMerge.pth."""
    # The authors' torchvision resized without antialiasing, and their weights expect that.
    settings = MDSSettings(antialias=False)
    model = nnx.eval_shape(
        lambda: MDSModel(settings, MergeSettings(), dtype=jnp.float32, rngs=nnx.Rngs(0))
    )
    fill(model.network, network, _NETWORK, "the ViT_multidecoder file")
    assert model.merge
    fill(model.merge, merge, _CONVOLUTIONS, "the CNNMerge file")
    model.eval()
    return model


def read_state_dict(path: Path) -> dict[str, np.ndarray]:
    """The tensors of a .pth file. Nothing in the file is run."""
    try:
        import torch
    except ImportError:
        raise InputError("converting needs PyTorch: install jaxsal with its torch extra") from None
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        return {name: tensor.detach().float().numpy() for name, tensor in state.items()}
    except Exception:  # A damaged pickle can raise anything.
        raise InputError(f"{path} is not a PyTorch state dict of plain tensors") from None
