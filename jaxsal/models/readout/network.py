"""The small network that turns a trunk's feature maps into a density."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.image import direct_conv, resize, resize_map, to_unit_sum
from jaxsal.nn.layers import Conv, ConvNorm, Linear
from jaxsal.nn.randomness import Randomness, drop, fold_keys

MAP_SHAPE = (72, 96)
_PRIORS, _PRIOR_SHAPE = 4, (9, 12)
_BLUR = 1.6  # Pixels of the map, before the scene changes it.


class Readout(nnx.Module):
    """Feature maps of `channels`, the finest first, to scores and to a density.

    A score says how much a place draws the eye, wherever it is in the frame. The density adds a
    centre prior and a blur, both of which depend on the scene as a whole. A call gives the scores
    [n, h, w] and the density [n, 72, 96].

    Args:
        channels: of each feature map.
        width: of the hidden layers.
        upsample: how many times finer than the first feature map the scores are.
        dropout: the share of the features' channels that are dropped in training.
        dtype: what the layers compute in.
        rngs: for the initial weights, and for training.
    """

    def __init__(
        self,
        channels: Sequence[int],
        *,
        width: int = 32,
        upsample: int = 1,
        dropout: float = 0.0,
        dtype: DTypeLike = jnp.float32,
        rngs: nnx.Rngs,
    ):
        self.norms = nnx.List(
            [
                nnx.BatchNorm(c, momentum=0.95, use_bias=False, use_scale=False, rngs=rngs)
                for c in channels
            ]
        )
        self.projections = nnx.List([Linear(c, width, dtype=dtype, rngs=rngs) for c in channels])
        self.mix = ConvNorm(width, width, 3, dtype, rngs)
        self.refine = ConvNorm(width, 16, 3, dtype, rngs)
        self.head = Conv(16, 1, (3, 3), use_bias=False, rngs=rngs)
        self.scene = nnx.Linear(
            sum(channels), _PRIORS + 2, kernel_init=nnx.initializers.zeros, rngs=rngs
        )
        y, x = jnp.meshgrid(*(jnp.linspace(-1, 1, n) for n in _PRIOR_SHAPE), indexing="ij")
        radius = x * x + y * y
        self.priors = nnx.Param(jnp.stack([-radius, -x * x, -y * y, jnp.exp(-8 * radius)], -1))
        self.randomness, self.upsample, self.dropout = Randomness(rngs), upsample, dropout

    def __call__(
        self, features: Sequence[Array], keys: Array | None = None
    ) -> tuple[Float[Array, "n h w"], Float[Array, "n 72 96"]]:
        keys = self.randomness(keys, len(features[0]))
        features = [
            drop(norm(feature), self.dropout, fold_keys(keys, index), channels=True)
            for index, (norm, feature) in enumerate(zip(self.norms, features, strict=True))
        ]
        scores = self._scores(features)
        pooled = jnp.concatenate([feature.mean((1, 2)) for feature in features], -1)
        # Scaled down, so that this wide layer learns no faster than the rest.
        scene = self.scene(pooled * (2 * pooled.shape[-1] ** -0.5))
        shares = scene[:, :_PRIORS] + 0.5
        gain = jnp.exp(scene[:, -2])
        blur = jnp.exp(scene[:, -1])
        prior = jnp.einsum("hwk,nk->nhw", self.priors[...], shares)
        logits = resize_map(gain[:, None, None] * scores, MAP_SHAPE, method="cubic")
        logits += resize_map(prior, MAP_SHAPE, method="cubic")
        return scores, jax.vmap(_blurred)(jax.nn.softmax(logits, (1, 2)), _BLUR * blur)

    def _scores(self, features: Sequence[Array]) -> Array:
        height, width = features[0].shape[1:3]
        parts = (
            project(feature) for project, feature in zip(self.projections, features, strict=True)
        )
        x = jax.nn.gelu(sum(resize(part, (height, width)) for part in parts) / len(features) ** 0.5)
        x += _convolved(self.mix, x)
        x = _convolved(self.refine, resize(x, (height * self.upsample, width * self.upsample)))
        return direct_conv(_edged(x.astype(jnp.float32)), self.head.kernel[...], padding="VALID")[
            ..., 0
        ]


class Ensemble(nnx.Module):
    """Readouts that each learn alone, and so err in different ways."""

    def __init__(self, members: Sequence[Readout]):
        self.members = nnx.List(members)

    def __call__(self, features: Sequence[Array], keys: Array | None = None) -> tuple[Array, Array]:
        """Every member's scores and density, along a first axis."""
        results = [member(features, fold_keys(keys, i)) for i, member in enumerate(self.members)]
        scores, densities = zip(*results, strict=True)
        return jnp.stack(scores), jnp.stack(densities)


def _convolved(layer: ConvNorm, x: Array) -> Array:
    kernel, bias = layer.weights()
    x = direct_conv(_edged(x.astype(layer.dtype)), kernel, padding="VALID")
    return jax.nn.gelu(layer.normalise(x + bias))


def _edged(x: Array) -> Array:
    """Zeros would tell the scores where the border is, and they would learn a centre prior."""
    return jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")


def _blurred(density: Array, sigma: Array) -> Array:
    rows, columns = (
        jnp.exp(-0.5 * ((jnp.arange(size) - jnp.arange(size)[:, None]) / sigma) ** 2)
        for size in MAP_SHAPE
    )
    return to_unit_sum(jnp.linalg.multi_dot([rows, density, columns], precision="highest"))
