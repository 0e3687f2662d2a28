"""Learning UHM's bases from photographs, by independent subspace analysis."""

from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsal.classic.hierarchical import TILE, Bases, first_layer, subspace_norms, windows
from jaxsal.image import to_float
from jaxsal.io.images import Picture

_TILES, _SIDE, _STEPS, _RATE = 40_000, 800, 80, 0.5


def learn_bases(images: Sequence[Path], *, seed: int = 0) -> Bases:
    rng = np.random.default_rng(seed)
    each = -(-_TILES // len(images))
    tiles = to_float(np.concatenate([_random_tiles(path, each, rng) for path in images]))
    first = _learn_layer(windows(tiles)[:, 0], 300, rng)
    return Bases(first, _learn_layer(first_layer(tiles, first), 200, rng))


def _random_tiles(path: Path, count: int, rng: np.random.Generator) -> np.ndarray:
    picture = Picture(path)
    shape = picture.tagged.shape
    height, width = (max(round(side * _SIDE / max(shape)), TILE) for side in shape)
    every = np.lib.stride_tricks.sliding_window_view(
        picture.pixels((height, width)), (TILE, TILE, 3)
    )
    return every[
        rng.integers(every.shape[0], size=count), rng.integers(every.shape[1], size=count), 0
    ]


def _learn_layer(samples: Array, count: int, rng: np.random.Generator) -> np.ndarray:
    """Whiten, then find the rotation whose pairs of responses are the sparsest."""
    centred = samples - samples.mean(axis=1, keepdims=True)
    moments = jnp.matmul(centred.T, centred, precision="highest") / len(centred)
    variances, axes = np.linalg.eigh(np.asarray(moments, float))
    whitening = (axes[:, -count:] / np.sqrt(variances[-count:].clip(1e-9))).T
    white = centred @ whitening.T
    rotation = _nearest_rotation(rng.normal(size=(count, count)))
    for _ in range(_STEPS):
        rotation = _nearest_rotation(rotation - _RATE * np.asarray(_gradient(rotation, white)))
    return rotation @ whitening


@jax.jit
def _gradient(rotation: Array, white: Array) -> Array:
    responses = white @ rotation.T
    return (responses / subspace_norms(responses)).T @ white / len(white)


def _nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    return left @ right
