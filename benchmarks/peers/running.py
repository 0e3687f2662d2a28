"""Inference and training steps in PyTorch: float32 on a CPU, bfloat16 on a GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if _ON_GPU else "cpu"
torch.backends.cudnn.benchmark = True


def inference(network: nn.Module, images: np.ndarray) -> Callable[[], Tensor]:
    network, x = _placed(network.eval(), images)
    run = lowered(network)
    return lambda: run(x)[:, 0].float()


def lowered(function: Callable[..., Any]) -> Callable[..., Any]:
    """Without gradients, and in the device's precision."""
    return torch.inference_mode()(torch.autocast(DEVICE, torch.bfloat16, _ON_GPU)(function))


def training(
    network: nn.Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    images: np.ndarray,
    truth: np.ndarray,
) -> Callable[[], None]:
    """One Adam step on the sum of every output channel's loss."""
    network, x = _placed(network.train(), images)
    target = torch.from_numpy(truth).to(DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), 1e-5, fused=True)

    def run() -> None:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=_ON_GPU):
            maps = network(x)
        sum(loss(one, target) for one in maps.unbind(1)).backward()
        optimizer.step()
        optimizer.zero_grad()

    return run


def _placed(network: nn.Module, images: np.ndarray) -> tuple[nn.Module, Tensor]:
    x = torch.from_numpy(images).permute(0, 3, 1, 2).to(DEVICE)
    return network.to(DEVICE, memory_format=torch.channels_last), x
