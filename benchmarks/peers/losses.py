"""Both papers' losses, on [batch, ...] maps."""

import torch
from torch import Tensor

_EPSILON = 2.2204e-16


def fusion_loss(prediction: Tensor, truth: Tensor) -> Tensor:
    p, t = prediction.float().flatten(1), truth.flatten(1)
    bce = -(t * p.log() + (1 - t) * (1 - p + _EPSILON).log()).mean(1)
    return (0.5 * _kld(p, t) + 0.25 * (1 - _cc(p, t)) + 0.25 * bce).mean()


def mds_loss(prediction: Tensor, truth: Tensor) -> Tensor:
    p, t = prediction.float().flatten(1), truth.flatten(1)
    sim = torch.minimum(*(_shares(x - x.amin(1, keepdim=True)) for x in (p, t))).sum(1)
    return (10 * _kld(p, t) - 2 * _cc(p, t) - sim).mean()


def _shares(x: Tensor) -> Tensor:
    return x / x.sum(1, keepdim=True)


def _kld(p: Tensor, t: Tensor) -> Tensor:
    return (_shares(t) * (_EPSILON + _shares(t) / (_shares(p) + _EPSILON)).log()).sum(1)


def _cc(p: Tensor, t: Tensor) -> Tensor:
    return torch.cosine_similarity(p - p.mean(1, keepdim=True), t - t.mean(1, keepdim=True))
