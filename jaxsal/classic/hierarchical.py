"""The unsupervised hierarchical model, UHM (Tavakoli and Laaksonen 2016)."""

import math
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange, repeat
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Num

from jaxsal.image import resize, to_float
from jaxsal.image.batching import over_images
from jaxsal.image.checks import checked_pixels, nan_for_bad_pixels
from jaxsal.image.filters import apply_filters, filter_matrix, resize_matrix
from jaxsal.image.scaling import PIXELS, normalised, stretched

TILE, _WINDOW = 20, 16
_SIDES = (155, 255, 355, 455)


class Bases(NamedTuple):
    """Both layers' filters, whitening included, in the original's layout."""

    first: Float[ArrayLike, "300 768"]
    second: Float[ArrayLike, "200 1200"]


def uhm(
    image: Num[ArrayLike, "*batch h w 3"],
    *,
    centre_prior: bool = True,
    jointly: bool = False,
    bases: Bases | None = None,
) -> Float[Array, "*batch h w"]:
    """The unsupervised hierarchical model (Tavakoli and Laaksonen 2016).

    Args:
        image: RGB, [..., height, width, 3]: uint8, uint16, or floats in [0, 1]. Other values are
            refused, or give a NaN map if they are traced.
        centre_prior: whether to fade the map away from the image's centre.
        jointly: whether the batch shows views of one scene. It is then scaled as a whole, so that
            an empty view stays dark.
        bases: the two layers' filters, or None for the shipped ones.

    Returns:
        Float32 maps in [0, 1], [..., height, width].
    """
    return _uhm(checked_pixels(image), bases or _shipped_bases(), centre_prior, jointly)


def windows(tiles: Float[Array, "*batch 20 20 3"]) -> Float[Array, "*batch 4 768"]:
    """The four overlapping windows of each tile that the first layer sees."""
    corners = [(y, x) for x in (0, TILE - _WINDOW) for y in (0, TILE - _WINDOW)]
    parts = [tiles[..., y : y + _WINDOW, x : x + _WINDOW, :] for y, x in corners]
    return rearrange(parts, "k ... y x c -> ... k (c x y)")


def subspace_norms(responses: Float[Array, "*batch n"]) -> Float[Array, "*batch n"]:
    """Each response replaced by the length of its pair."""
    energy = rearrange(responses**2, "... (k pair) -> ... k pair", pair=2).sum(-1)
    return jnp.sqrt(energy + 1e-4).repeat(2, axis=-1)


def first_layer(tiles: Array, filters: ArrayLike) -> Float[Array, "n 1200"]:
    responses = jnp.matmul(windows(tiles), jnp.transpose(filters), precision="highest")
    return subspace_norms(responses).reshape(len(tiles), -1)


@cache
def _shipped_bases() -> Bases:
    with files("jaxsal").joinpath("weights", "uhm.npz").open("rb") as file, np.load(file) as saved:
        return Bases(*(saved[name].astype(np.float32) for name in Bases._fields))


@partial(jax.jit, static_argnums=(2, 3))
def _uhm(image: Array, bases: Bases, centre_prior: bool, jointly: bool) -> Array:
    image = to_float(image)
    height, width = image.shape[-3:-1]
    scale = partial(stretched, axis=tuple(range(image.ndim - 3)) * jointly + PIXELS)
    total = jnp.zeros(image.shape[:-1])
    for side in _SIDES:
        raw = over_images(partial(_rarity, bases=bases, side=side), image)
        drawn = jnp.exp(scale(_blur(scale(raw), 20, 8.0)))
        drawn /= drawn.mean(scale.keywords["axis"], keepdims=True) * math.prod(drawn.shape[-2:])
        total += resize(drawn[..., None], (height, width), method="cubic")[..., 0]
    # The original takes another softmax here. On such small values it is affine, and cancels.
    result = _blur(scale(total, tolerance=1e-9), 50, 17.5)
    if centre_prior:
        y, x = (jnp.arange(n) - (math.ceil(n / 2) - 1) for n in (height, width))
        result *= jnp.exp(-jnp.floor(jnp.hypot(y[:, None], x)) / max(height, width))
    return nan_for_bad_pixels(scale(result), image, jointly=jointly)


def _rarity(image: Array, bases: Bases, side: int) -> Array:
    """Each tile's response times its difference from the others, with the image at `side`."""
    step = max(image.shape[:2]) / side
    shape = [math.ceil(round(n / step, 6)) for n in image.shape[:2]]
    rows, columns = (n // TILE for n in shape)
    if not rows * columns:
        return jnp.zeros(shape)
    filters = (
        resize_matrix(size, count * TILE, "cubic", step=step)
        for size, count in zip(image.shape[:2], (rows, columns), strict=True)
    )
    covered = apply_filters(image, *filters, axis=0)
    first = first_layer(
        rearrange(covered, "(r y) (k x) c -> (r k) y x c", y=TILE, x=TILE), bases.first
    )
    second = subspace_norms(jnp.matmul(first, jnp.transpose(bases.second), precision="highest"))

    # Features come in equal pairs, and the distances are symmetric: the equilibrium is their sums.
    q = normalised(first[:, ::2], axis=(1,))
    degrees = lax.map(lambda one: ((one - q) ** 2 / (one + q)).sum(0).sum(), q)
    equilibrium = normalised(degrees + 1e-9, axis=(0,))
    values = (first.sum(1) + second.sum(1)) * jnp.exp(-1 / (equilibrium * side))

    result = repeat(values, "(r k) -> (r y) (k x)", r=rows, y=TILE, x=TILE)
    result = jnp.pad(result, [(0, shape[0] - rows * TILE), (0, shape[1] - columns * TILE)])
    # The original leaves the right edge as it is.
    for border in (np.s_[:10], np.s_[-11:], np.s_[:, :10]):
        result = result.at[border].set(result.mean())
    return result


def _blur(values: Array, taps: int, sigma: float) -> Array:
    """MATLAB's Gaussian of an even size, which lies half a pixel off centre."""
    filters = (
        filter_matrix(
            n, np.arange(n) + 0.5, (taps - 1) / 2, lambda d: np.exp(-0.5 * (d / sigma) ** 2), "zero"
        )
        for n in values.shape[-2:]
    )
    return apply_filters(values, *filters)
