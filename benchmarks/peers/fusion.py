"""The fusion CNN."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn


def fusion_cnn(weights: Mapping[str, Any]) -> nn.Sequential:
    """The network with a `FusionCNN`'s weights."""
    layers: list[nn.Module] = []
    for name in (*(f"hidden.{i}" for i in range(5)), "head"):
        kernel, *vectors = (
            torch.tensor(np.asarray(weights[f"{name}.{part}"]))
            for part in (
                "conv.kernel",
                "conv.bias",
                "norm.scale",
                "norm.bias",
                "norm.mean",
                "norm.var",
            )
        )
        conv = nn.Conv2d(*kernel.shape[2:], 7, padding=3)
        norm = nn.BatchNorm2d(kernel.shape[3])
        conv.weight.data = kernel.permute(3, 2, 0, 1).contiguous()
        targets = conv.bias, norm.weight, norm.bias, norm.running_mean, norm.running_var
        for target, vector in zip(targets, vectors, strict=True):
            target.data = vector
        layers += [conv, norm, nn.Sigmoid() if name == "head" else nn.ReLU()]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)
