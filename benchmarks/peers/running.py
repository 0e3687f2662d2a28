"""Inference and training steps in PyTorch: float32 on a CPU, bfloat16 on a GPU."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

_ON_GPU = torch.cuda.is_available()
_DEVICE = "cuda" if _ON_GPU else "cpu"
torch.backends.cudnn.benchmark = True


def inference(network: nn.Module, images: np.ndarray) -> Callable[[], Tensor]:
    network, x = _placed(network.eval(), images)

    def run() -> Tensor:
        with torch.inference_mode(), torch.autocast(_DEVICE, torch.bfloat16, enabled=_ON_GPU):
            return network(x)[:, 0].float()

    return run


def training(
    network: nn.Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    images: np.ndarray,
    truth: np.ndarray,
) -> Callable[[], None]:
    """One Adam step on the sum of every output channel's loss."""
    network, x = _placed(network.train(), images)
    target = torch.from_numpy(truth).to(_DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), 1e-5, fused=True)

    def run() -> None:
        with torch.autocast(_DEVICE, torch.bfloat16, enabled=_ON_GPU):
            maps = network(x)
        sum(loss(one, target) for one in maps.unbind(1)).backward()
        optimizer.step()
        optimizer.zero_grad()

    return run


def _placed(network: nn.Module, images: np.ndarray) -> tuple[nn.Module, Tensor]:
    x = torch.from_numpy(images).permute(0, 3, 1, 2).to(_DEVICE)
    return network.to(_DEVICE, memory_format=torch.channels_last), x
