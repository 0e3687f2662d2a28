"""The readout in PyTorch, over timm's MobileNetV3 with its batch norms folded in."""

from collections.abc import Callable
from functools import cache

import numpy as np
import timm
import torch
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from jaxsal.image.filters import resize_matrix
from jaxsal.models.readout import ReadoutModel
from jaxsal.nn.layers import IMAGENET_DEVIATIONS, IMAGENET_MEANS
from jaxsal.nn.weights import get_weights
from jaxsal.trunks.hub import MOBILENET


@cache
def _statistics(device: torch.device) -> torch.Tensor:
    return torch.tensor([IMAGENET_MEANS, IMAGENET_DEVIATIONS], device=device)[..., None, None]


def mobilenet_taps(network: torch.nn.Module, images: torch.Tensor) -> list[torch.Tensor]:
    mean, deviation = _statistics(images.device)
    x, stages = network.bn1(network.conv_stem((images - mean) / deviation)), []
    for stage in network.blocks:
        stages.append(x := stage(x))
    return stages[2:]


def imagenet_mobilenet(*, is_random: bool = False) -> torch.nn.Module:
    if is_random:
        return timm.create_model("mobilenetv3_large_100").eval()
    return timm.create_model(f"hf-hub:{MOBILENET}", pretrained=True).eval()


def lite(model: ReadoutModel, *, is_random: bool = False) -> Callable[[torch.Tensor], torch.Tensor]:
    """The same function as `model`, if its trunk is ImageNet's, for images [n, 3, h, w]."""
    network = imagenet_mobilenet(is_random=is_random)
    for module in network.modules():
        children = list(module.named_children())
        for (conv_name, conv), (norm_name, norm) in zip(children, children[1:], strict=False):  # noqa: RUF007
            if isinstance(conv, torch.nn.Conv2d) and isinstance(norm, torch.nn.BatchNorm2d):
                setattr(module, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, norm.act)
    network = network.to(torch.get_default_device(), memory_format=torch.channels_last)
    w = {
        name: torch.tensor(np.array(x)) for name, x in get_weights(model.readout.members[0]).items()
    }

    def convolved(
        x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        return F.conv2d(F.pad(x, (1, 1, 1, 1), "replicate"), kernel.permute(3, 2, 0, 1), bias)

    def block(x: torch.Tensor, name: str) -> torch.Tensor:
        x = convolved(x, w[f"{name}.conv.kernel"], w[f"{name}.conv.bias"])
        x = F.batch_norm(
            x, *(w[f"{name}.norm.{part}"] for part in ("mean", "var", "scale", "bias"))
        )
        return F.gelu(x, approximate="tanh")

    cubic = {
        sizes: torch.tensor(resize_matrix(*sizes, "cubic").toarray(), dtype=torch.float32)
        for side, prior, own in zip((72, 96), (9, 12), model.settings.input_size, strict=True)
        for sizes in ((prior, side), (own // 8, side))
    }

    distances = [torch.arange(n) - torch.arange(n)[:, None] for n in (72, 96)]

    def enlarged(x: torch.Tensor) -> torch.Tensor:
        return cubic[x.shape[1], 72] @ x @ cubic[x.shape[2], 96].T

    @torch.inference_mode()
    def run(images: torch.Tensor) -> torch.Tensor:
        taps = mobilenet_taps(network, images)
        taps = [
            F.batch_norm(t, w[f"norms.{i}.mean"], w[f"norms.{i}.var"]) for i, t in enumerate(taps)
        ]
        parts = (
            F.conv2d(t, w[f"projections.{i}.kernel"].T[..., None, None], w[f"projections.{i}.bias"])
            for i, t in enumerate(taps)
        )
        x = sum(F.interpolate(part, taps[0].shape[2:], mode="bilinear") for part in parts)
        x = F.gelu(x / len(taps) ** 0.5, approximate="tanh")
        scores = convolved(block(x + block(x, "mix"), "refine"), w["head.kernel"])[:, 0]
        pooled = torch.cat([tap.mean((2, 3)) for tap in taps], 1)
        scene = 2 * pooled / pooled.shape[1] ** 0.5 @ w["scene.kernel"] + w["scene.bias"]
        prior = torch.einsum("hwk,nk->nhw", w["priors"], scene[:, :4] + 0.5)
        gain, blur = scene[:, 4:].exp().T[..., None, None]
        density = (enlarged(gain * scores) + enlarged(prior)).flatten(1).softmax(1).view(-1, 72, 96)
        rows, columns = ((-0.5 * (apart / (1.6 * blur)) ** 2).exp() for apart in distances)
        density = rows @ density @ columns
        return density / density.sum((1, 2), keepdim=True)

    return run
