"""MSI-Net and SalGAN in PyTorch, over kernels and biases in their authors' order and layout."""

import torch
from torch.nn import functional as F

MEANS = torch.tensor([103.939, 116.779, 123.68])[:, None, None]


class _Layers:
    def __init__(self, arrays: list[torch.Tensor]):
        self.pairs = zip(arrays[::2], arrays[1::2], strict=True)

    def __call__(
        self, x: torch.Tensor, times: int = 1, dilation: int = 1, relu: bool = True
    ) -> torch.Tensor:
        for _ in range(times):
            kernel, bias = next(self.pairs)
            x = F.conv2d(
                x, kernel, bias, padding=dilation * (kernel.shape[-1] // 2), dilation=dilation
            )
            x = F.relu(x, inplace=True) if relu else x
        return x


def msi_net(arrays: list[torch.Tensor], images: torch.Tensor) -> torch.Tensor:
    conv, x = _Layers(arrays), 255 * images - MEANS.to(images)
    for times in (2, 2, 3):
        x = F.max_pool2d(conv(x, times), 2)
    taps = [x]
    for dilation in (1, 2):
        padded = F.pad(conv(taps[-1], 3, dilation), (0, 1, 0, 1), value=-torch.inf)
        taps.append(F.max_pool2d(padded, 2, 1))
    x = torch.cat(taps, 1)
    branches = [conv(x, 1, dilation) for dilation in (1, 4, 8, 12)]
    x = conv(torch.cat([*branches, conv(x.mean((2, 3), keepdim=True)).expand_as(branches[0])], 1))
    for _ in range(3):
        height, width = x.shape[2:]
        longer = F.pad(x, (0, 1, 0, 1), "replicate")
        x = F.interpolate(
            longer, (2 * height + 1, 2 * width + 1), mode="bilinear", align_corners=True
        )
        x = conv(x[..., :-1, :-1])
    y = conv(x, relu=False)[:, 0]
    y = y - y.amin((1, 2), keepdim=True)
    return y / (y.amax((1, 2), keepdim=True) + 1e-7)


def salgan(arrays: list[torch.Tensor], images: torch.Tensor) -> torch.Tensor:
    conv = _Layers(arrays)
    x = conv(255 * images.flip(1) - MEANS.to(images), 2)
    for times in (2, 3, 3, 3):
        x = conv(F.max_pool2d(x, 2), times)
    x = conv(x, 3)
    for times in (3, 3, 2, 2):
        x = conv(F.interpolate(x, scale_factor=2), times)
    return conv(x, relu=False)[:, 0].sigmoid()


def seeded_arrays(name: str) -> list[torch.Tensor]:
    """Random OIHW kernels and biases in the published shapes."""
    widths = [3, 64, 64, 128, 128, 256, 256, 256, *[512] * 6]
    widths += [*[512] * 6, 256, 256, 256, 128, 128, 64, 64] if name == "salgan" else []
    shapes = [(b, a, 3) for a, b in zip(widths, widths[1:], strict=False)]  # noqa: RUF007
    if name == "salgan":
        shapes += [(1, 64, 1)]
    else:
        shapes += [(256, 1280, size) for size in (1, 3, 3, 3, 1, 1)]
        shapes += [(128, 256, 3), (64, 128, 3), (32, 64, 3), (1, 32, 3)]
    generator, arrays = torch.Generator().manual_seed(0), []
    for features, channels, size in shapes:
        deviation = (2 / channels) ** 0.5 / size / (100 if channels == 3 else 1)
        arrays.append(deviation * torch.randn(features, channels, size, size, generator=generator))
        arrays.append(0.05 * torch.randn(features, generator=generator))
    return arrays
