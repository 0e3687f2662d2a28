"""MDS-ViTNet and CNN-Merge, with parameters named as in the published checkpoints."""

from itertools import pairwise

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

# Tap: channels, tokens, width, heads.
_TAPS = {
    1: (96, 6912, 512, 8),
    2: (192, 1728, 512, 8),
    3: (192, 1728, 768, 12),
    4: (384, 432, 768, 12),
    5: (384, 432, 768, 12),
    6: (768, 108, 768, 12),
}


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, fused: bool):
        super().__init__()
        self.attention_norm = nn.LayerNorm(width, 1e-6)
        self.ffn_norm = nn.LayerNorm(width, 1e-6)
        self.attn = nn.ModuleDict(
            {n: nn.Linear(width, width) for n in ("query", "key", "value", "out")}
        )
        self.ffn = nn.ModuleDict(
            {"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)}
        )
        self.heads, self.fused = heads, fused

    def forward(self, x: Tensor) -> Tensor:
        normal = self.attention_norm(x)
        q, k, v = (
            self.attn[name](normal).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for name in ("query", "key", "value")
        )
        if self.fused:
            mixed = functional.scaled_dot_product_attention(q, k, v)
        else:
            mixed = (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v
        x = x + self.attn.out(mixed.transpose(1, 2).flatten(2))
        return x + self.ffn.fc2(functional.gelu(self.ffn.fc1(self.ffn_norm(x))))


class Encoder(nn.Module):
    def __init__(self, tap: int, fused: bool):
        super().__init__()
        channels, tokens, width, heads = _TAPS[tap]
        self.patch_embeddings = nn.Conv2d(channels, width, 1)
        self.position_embeddings = nn.Parameter(torch.zeros(1, tokens, width))
        layers = nn.Sequential(Layer(width, heads, fused), Layer(width, heads, fused))
        self.transformer_encoder = nn.ModuleDict(
            {"layer": layers, "encoder_norm": nn.LayerNorm(width, 1e-6)}
        )

    def forward(self, tap: Tensor) -> Tensor:
        x = self.patch_embeddings(tap.permute(0, 3, 1, 2)).flatten(2).mT + self.position_embeddings
        x = self.transformer_encoder.encoder_norm(self.transformer_encoder.layer(x))
        return x.mT.unflatten(2, tap.shape[1:3])


class Convolutions(nn.Module):
    """Seven convolutions. Those in `doubled` are followed by ×2, and then by the next gate."""

    def __init__(self, widths: tuple[int, ...], doubled: set[int], halved: tuple[int, ...] = ()):
        super().__init__()
        self.doubled = doubled
        for i, (channels, features) in enumerate(pairwise((*widths, 1)), start=1):
            self.add_module(f"conv{i}", nn.Conv2d(channels, features, 3, 1 + (i in halved), 1))
            if i < 7:
                self.add_module(f"batchnorm{i}", nn.BatchNorm2d(features))

    def forward(self, x: Tensor, *gates: Tensor) -> Tensor:
        for i in range(1, 7):
            x = getattr(self, f"batchnorm{i}")(getattr(self, f"conv{i}")(x)).relu()
            if i in self.doubled:
                x = functional.interpolate(x, scale_factor=2)
            if i <= len(gates):
                x = (x * gates[i - 1]).relu()
        return self.conv7(x).sigmoid()


class Decoder(Convolutions):
    def __init__(self, taps: tuple[int, ...], doubled: set[int], fused: bool):
        super().__init__((768, 768, 512, 256, 128, 64, 32), doubled)
        self.taps = taps
        for tap in taps:
            self.add_module(f"TransEncoder{tap}", Encoder(tap, fused))

    def forward(self, features: list[Tensor]) -> Tensor:
        return super().forward(*(getattr(self, f"TransEncoder{t}")(features[t]) for t in self.taps))


class MDSViTNet(nn.Module):
    def __init__(self, *, fused: bool):
        super().__init__()
        self.encoder = nn.ModuleDict({"encoder": torchvision.models.swin_t().features[:7]})
        self.decoder_1 = Decoder((6, 4, 2), {1, 2, 3, 4, 5}, fused)
        self.decoder_2 = Decoder((5, 3, 1), {1, 2, 3, 5}, fused)
        self.normalise = torchvision.transforms.Normalize(
            (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
        )

    def forward(self, images: Tensor) -> Tensor:
        x = self.normalise(images)
        features = [x := layer(x) for layer in self.encoder.encoder]
        return torch.cat([self.decoder_1(features), self.decoder_2(features)], dim=1)


def cnn_merge() -> nn.Module:
    return Convolutions((2, 32, 64, 128, 128, 64, 32), {4, 5}, halved=(1, 3))
