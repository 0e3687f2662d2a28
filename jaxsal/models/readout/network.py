"""The small network that turns a trunk's feature maps into a density."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsal.image import direct_conv, resize, resize_map
from jaxsal.nn.layers import Conv, ConvNorm, Linear
from jaxsal.nn.randomness import Randomness, drop, fold_keys
from jaxsal.nn.transformer import TransformerLayer

MAP_SHAPE = (72, 96)
_PRIORS, _PRIOR_SHAPE = 4, (9, 12)
_BLUR = 1.6  # Pixels of the map, before the scene changes it.


class Framing(NamedTuple):
    """How each of n images was shown.

    Attributes:
        shape: the (height, width) of the maps to make.
        sets: [n, sets], with a 1 for any data set whose own centre bias and blur apply.
        along: [n, 2], whether this is a window on an image that goes on down, and across.
    """

    shape: tuple[int, int] = MAP_SHAPE
    sets: Array | None = None
    along: Array | None = None


class _Habits(nnx.Module):
    """How one data set's centre bias, contrast and blur differ from those of any other image."""

    def __init__(self) -> None:
        self.scene = nnx.Param(jnp.zeros(_PRIORS + 2))
        self.prior = nnx.Param(jnp.zeros(_PRIOR_SHAPE))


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
        context: how many layers of attention let each place be compared with all others.
        sets: the data sets that have a centre bias and blur of their own in training.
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
        context: int = 0,
        sets: Sequence[str] = (),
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
        self.context = nnx.List(
            TransformerLayer(width, 2, tanh_gelu=True, dtype=dtype, rngs=rngs)
            for _ in range(context)
        )
        self.mix = ConvNorm(width, width, 3, dtype, rngs)
        self.refine = ConvNorm(width, 16, 3, dtype, rngs)
        self.head = Conv(16, 1, (3, 3), use_bias=False, rngs=rngs)
        self.scene = nnx.Linear(
            sum(channels), _PRIORS + 2, kernel_init=nnx.initializers.zeros, rngs=rngs
        )
        y, x = jnp.meshgrid(*(jnp.linspace(-1, 1, n) for n in _PRIOR_SHAPE), indexing="ij")
        radius = x * x + y * y
        self.priors = nnx.Param(jnp.stack([-radius, -x * x, -y * y, jnp.exp(-8 * radius)], -1))
        self.sets, self.set_names = nnx.Dict({name: _Habits() for name in sets}), tuple(sets)
        self.randomness, self.upsample, self.dropout = Randomness(rngs), upsample, dropout

    def __call__(
        self, features: Sequence[Array], keys: Array | None = None
    ) -> tuple[Float[Array, "n h w"], Float[Array, "n 72 96"]]:
        scores, logs = self.read(features, keys, Framing())
        return scores, jax.nn.softmax(logs, (1, 2))

    def read(
        self, features: Sequence[Array], keys: Array | None, framing: Framing
    ) -> tuple[Array, Array]:
        """The scores, and the density's logarithm, on a scale that windows have in common."""
        keys = self.randomness(keys, len(features[0]))
        features = [
            drop(feature, self.dropout, fold_keys(keys, index), channels=True)
            for index, feature in enumerate(self.standardised(features))
        ]
        scores = self._scores(features)
        pooled = jnp.concatenate([feature.mean((1, 2)) for feature in features], -1)
        # Scaled down, so that this wide layer learns no faster than the rest.
        scene = self.scene(pooled * (2 * pooled.shape[-1] ** -0.5))
        return scores, self._logs(scores, scene, framing)

    def _logs(self, scores: Array, scene: Array, framing: Framing) -> Array:
        shape, sets, along = framing
        own: Array | float = 0.0
        if sets is not None and self.set_names:
            habits = [self.sets[name] for name in self.set_names]
            # Scaled up, since a few numbers must move as far as a whole layer does.
            scene += 3 * sets @ jnp.stack([each.scene[...] for each in habits])
            own = jnp.tensordot(sets, jnp.stack([each.prior[...] for each in habits]), 1)
        prior = jnp.einsum("hwk,nk->nhw", self.priors[...], scene[:, :_PRIORS] + 0.5) + own
        gain, blur = jnp.exp(scene[:, -2:].T)
        along = jnp.zeros((len(scores), 2), bool) if along is None else along
        if framing.along is not None:
            # A strip has no centre along its length, and its windows need one gain to be compared.
            assert self.scene.bias is not None
            gain = jnp.where(along.any(1), jnp.exp(self.scene.bias[-2]), gain)
            for axis in (1, 2):
                even = prior.mean(axis, keepdims=True)
                prior = jnp.where(along[:, axis - 1, None, None], even, prior)
            prior -= prior.max((1, 2), keepdims=True)
        logits = resize_map(gain[:, None, None] * scores, shape, method="cubic")
        logits += resize_map(prior, shape, method="cubic")
        return jax.vmap(_blurred)(logits, _BLUR * blur, along)

    def projected(self, features: Sequence[Array]) -> Array:
        """What its first layer keeps of the features, for a student to learn."""
        return _summed(self.projections, self.standardised(features))

    def standardised(self, features: Sequence[Array]) -> list[Array]:
        return [norm(feature) for norm, feature in zip(self.norms, features, strict=True)]

    def _scores(self, features: Sequence[Array]) -> Array:
        height, width = features[0].shape[1:3]
        x = jax.nn.gelu(_summed(self.projections, features) / len(features) ** 0.5)
        # A quarter of the places are enough to stand for the rest.
        sources = np.arange(height * width).reshape(1, height, width)[:, ::2, ::2].reshape(1, -1)
        for layer in self.context:
            x = layer(x.reshape(len(x), -1, x.shape[-1]), jnp.asarray(sources)).reshape(x.shape)
        x += _convolved(self.mix, x)
        x = _convolved(self.refine, resize(x, (height * self.upsample, width * self.upsample)))
        return direct_conv(_edged(x.astype(jnp.float32)), self.head.kernel[...], padding="VALID")[
            ..., 0
        ]


class Ensemble(nnx.Module):
    """Readouts that each learn alone, and so err in different ways."""

    def __init__(self, members: Sequence[Readout]):
        self.members = nnx.List(members)

    def __call__(
        self, features: Sequence[Array], keys: Array | None, framing: Framing
    ) -> tuple[Array, Array]:
        """Every member's `read`, along a first axis."""
        members = enumerate(self.members)
        results = [member.read(features, fold_keys(keys, i), framing) for i, member in members]
        scores, logs = zip(*results, strict=True)
        return jnp.stack(scores), jnp.stack(logs)


class Hints(nnx.Module):
    """Guesses a guide's hidden features from the trunk's (Romero et al. 2015), only in training.

    A map says one number for each place. These say far more, so that fewer images are needed.
    """

    def __init__(self, channels: Sequence[int], width: int, *, rngs: nnx.Rngs):
        small = nnx.initializers.normal(0.002)
        self.layers = nnx.List(nnx.Linear(c, width, kernel_init=small, rngs=rngs) for c in channels)

    def __call__(self, features: Sequence[Array], shape: tuple[int, int]) -> Array:
        return _summed(self.layers, features, shape)


def _summed(layers: Any, features: Sequence[Array], shape: tuple[int, int] | None = None) -> Array:
    shape = shape or (features[0].shape[1], features[0].shape[2])
    first, *rest = (resize(layer(x), shape) for layer, x in zip(layers, features, strict=True))
    return sum(rest, first)


def _convolved(layer: ConvNorm, x: Array) -> Array:
    kernel, bias = layer.weights()
    x = direct_conv(_edged(x.astype(layer.dtype)), kernel, padding="VALID")
    return jax.nn.gelu(layer.normalise(x + bias))


def _edged(x: Array) -> Array:
    """Zeros would tell the scores where the border is, and they would learn a centre prior."""
    return jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")


def _blurred(logits: Array, sigma: Array, along: Array) -> Array:
    """What falls outside the frame is lost, except along a strip, where the image goes on."""

    def gaussian(size: int, goes_on: Array) -> Array:
        weights = jnp.exp(-0.5 * ((jnp.arange(size) - jnp.arange(size)[:, None]) / sigma) ** 2)
        sums = weights.sum(1, keepdims=True)
        return weights / jnp.where(goes_on, sums, sums.max())

    rows, columns = map(gaussian, logits.shape, along)
    peak = jax.lax.stop_gradient(logits.max())
    spread = jnp.linalg.multi_dot([rows, jnp.exp(logits - peak), columns.T], precision="highest")
    return jnp.log(spread + 1e-18) + peak
