"""Pretrained weights for the readout's trunks, without PyTorch."""

import numpy as np
from einops import rearrange

from jaxsal.checkpoints.hub import DINOV2, MOBILENET, read_tensors
from jaxsal.checkpoints.torch_layout import Renames, fill
from jaxsal.checkpoints.weights import set_weights
from jaxsal.models import DINOv2, MobileNetV3

_DINOV2: Renames = (
    (r"^blocks\.", "encoder.layer."),
    (r"\.attention_norm\.", ".norm1."),
    (r"\.mlp_norm\.", ".norm2."),
    (r"\.(query|key|value)\.", r".attention.attention.\1."),
    (r"\.out\.", ".attention.output.dense."),
    (r"\.expand\.", ".fc1."),
    (r"\.contract\.", ".fc2."),
    (r"^top\.", "layernorm."),
)
_BLOCKS_A_STAGE = (1, 2, 3, 4, 2, 3)


def load_trunk(trunk: DINOv2 | MobileNetV3) -> None:
    """Fill a trunk with its makers' weights, from Hugging Face."""
    if isinstance(trunk, DINOv2):
        _load_dinov2(trunk)
    else:
        _load_mobilenet(trunk)


def _load_dinov2(trunk: DINOv2) -> None:
    tensors = read_tensors(DINOV2)
    for layer in (f"encoder.layer.{index}" for index in range(len(trunk.blocks))):
        for number, scaled in ((1, "attention.output.dense"), (2, "mlp.fc2")):
            scale = tensors.pop(f"{layer}.layer_scale{number}.lambda1")
            tensors[f"{layer}.{scaled}.weight"] *= scale[:, None]
            tensors[f"{layer}.{scaled}.bias"] *= scale

    def embedding(name: str) -> np.ndarray:
        return tensors.pop(f"embeddings.{name}")

    embedding("mask_token")
    positions = embedding("position_embeddings")[0]
    tensors["class_token"] = embedding("cls_token") + positions[0]
    tensors["positions"] = positions[1:].reshape(trunk.positions.shape)
    patches = embedding("patch_embeddings.projection.weight")
    tensors["embed.weight"] = rearrange(patches, "o c y x -> o (y x c)")
    tensors["embed.bias"] = embedding("patch_embeddings.projection.bias")
    fill(trunk, tensors, _DINOV2, DINOV2)


def _load_mobilenet(trunk: MobileNetV3) -> None:
    tensors, weights = read_tensors(MOBILENET), {}

    def take(ours: str, conv: str, norm: str | None = None) -> None:
        weights[f"{ours}.kernel"] = tensors[f"{conv}.weight"].transpose(2, 3, 1, 0).squeeze()
        if norm is None:
            weights[f"{ours}.bias"] = tensors[f"{conv}.bias"]
            return
        scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
        weights[f"{ours}.scale"] = scale
        weights[f"{ours}.bias"] = tensors[f"{norm}.bias"] - scale * tensors[f"{norm}.running_mean"]

    take("stem", "conv_stem", "bn1")
    take("top", "blocks.6.0.conv", "blocks.6.0.bn1")
    names = [f"blocks.{s}.{i}" for s, count in enumerate(_BLOCKS_A_STAGE) for i in range(count)]
    for index, (theirs, block) in enumerate(zip(names, trunk.blocks, strict=True)):
        layers = {"expand": "conv_pw", "depthwise": "conv_dw", "project": "conv_pwl"}
        if not block.expand:
            layers = {"depthwise": "conv_dw", "project": "conv_pw"}
        for number, (ours, conv) in enumerate(layers.items(), start=1):
            take(f"blocks.{index}.{ours}", f"{theirs}.{conv}", f"{theirs}.bn{number}")
        if block.squeeze:
            take(f"blocks.{index}.squeeze", f"{theirs}.se.conv_reduce")
            take(f"blocks.{index}.excite", f"{theirs}.se.conv_expand")
    set_weights(trunk, weights)
