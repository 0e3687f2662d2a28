"""Graph-Based Visual Saliency (Harel, Koch and Perona 2006), with the 2012 release's defaults."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Num
from scipy.fft import next_fast_len
from scipy.sparse import csr_array, eye_array

from jaxsal.errors import require
from jaxsal.image import blur, resize, to_float
from jaxsal.image.batching import over_images
from jaxsal.image.checks import checked_pixels, nan_for_bad_pixels
from jaxsal.image.filters import apply_filters, filter_matrix, resize_matrix
from jaxsal.image.scaling import PIXELS, normalised, stretched

MIN_SIDE = 128
_MAP_SIDE = 32
_GABOR_RADIUS = 13
# Smaller differences are rounding, which the graph would blow up to unit mass.
_NOISE = 1e-4
# The monitor's response, in thousandths, at levels 0, 16, ..., 240 and 255.
_MONITOR = (
    (25, 26, 29, 36, 57, 92, 139, 206, 294, 393, 493, 577, 654, 719, 794, 890, 1000),
    (8, 9, 12, 20, 44, 83, 135, 207, 300, 402, 501, 590, 665, 732, 802, 892, 1000),
    (42, 44, 47, 57, 84, 122, 178, 253, 345, 440, 529, 606, 677, 742, 817, 902, 1000),
)
_RGB_TO_DKL = (
    (0.41345, 1.34250, 0.26043),
    (0.63344, -0.37024, -0.26560),
    (-0.17077, -0.52777, 0.69564),
)


def gbvs(
    image: Num[ArrayLike, "*batch h w 3"], *, jointly: bool = False
) -> Float[Array, "*batch h w"]:
    """Graph-Based Visual Saliency (Harel et al. 2006), for sides of 128 pixels or more.

    Args:
        image: RGB, [..., height, width, 3]: uint8, uint16, or floats in [0, 1]. Other values are
            refused, or give a NaN map if they are traced.
        jointly: whether the batch shows views of one scene. It is then scaled as a whole, so that
            an empty view stays dark.

    Returns:
        Float32 maps in [0, 1], [..., height, width].
    """
    return _gbvs(checked_pixels(image), jointly)


@partial(jax.jit, static_argnums=1)
def _gbvs(image: Array, jointly: bool) -> Array:
    image = to_float(image)
    height, width = image.shape[-3:-1]
    require(min(height, width) >= MIN_SIDE, f"GBVS needs {MIN_SIDE} pixels a side or more")
    scene = tuple(range(image.ndim - 3)) if jointly else ()
    degrees = over_images(lambda one: _degrees(feature_maps(one)), image)
    # The weights are symmetric, so the Markov chain's equilibrium is each node's degree.
    activations = normalised(degrees + 1e-12, axis=scene + PIXELS)
    scale = partial(stretched, axis=scene + PIXELS)
    master = scale(_fade((activations * jnp.sqrt(activations)).sum(-3), 4))
    smooth = blur(master[..., None], 0.02 * _MAP_SIDE, radius=1, edge="replicate")
    maps = scale(resize(smooth, (height, width), method="cubic")[..., 0])
    return nan_for_bad_pixels(maps, image, jointly=jointly)


def feature_maps(image: Float[Array, "h w 3"]) -> Float[Array, "24 map_h map_w"]:
    """Three DKL colours, intensity and four orientations, each at three scales."""
    height, width = image.shape[:2]
    shape = [max(int(_MAP_SIDE * side / max(height, width) + 0.5), 1) for side in (height, width)]
    red, green, blue = jnp.unstack(image, axis=-1)
    level = jnp.stack([red, green, blue, jnp.maximum(jnp.maximum(red, green), blue)])
    scales = []
    for halvings in (2, 1, 1):
        level = apply_filters(level, *_halving(level.shape[1], level.shape[2], halvings))
        features = jnp.concatenate([_dkl(level[:3]), level[3:], _orientations(level[3])])
        filters = map(partial(resize_matrix, method="cubic"), level.shape[1:], shape)
        scales.append(apply_filters(features, *filters))
    return jnp.stack(scales, axis=1).reshape(-1, *shape)


def _halving(height: int, width: int, times: int) -> list[csr_array]:
    def binomial(offset: np.ndarray) -> np.ndarray:
        return np.interp(np.abs(offset), [0.5, 1.5, 2.5], [10, 5, 1])

    filters = [eye_array(side, format="csr") for side in (height, width)]
    for _ in range(times):
        if min(sides := [matrix.shape[0] for matrix in filters]) > 10:
            steps = [
                filter_matrix(n, 2 * np.arange(n // 2) + 0.5, 2.5, binomial, "drop") for n in sides
            ]
            filters = [step @ matrix for step, matrix in zip(steps, filters, strict=True)]
    return filters


def _dkl(rgb: Float[Array, "3 h w"]) -> Float[Array, "3 h w"]:
    knots = np.minimum(np.arange(17) * 16, 255)
    table = jnp.array([np.interp(np.arange(256), knots, curve) / 1000 for curve in _MONITOR])
    # The margin keeps a flat 8-bit colour, give or take rounding, on one level.
    level = (jnp.ceil(255 * rgb - 1e-3) - 1).clip(0, 255).astype(jnp.int32)
    light = table[jnp.arange(3)[:, None, None], level]
    return jnp.tensordot(jnp.array(_RGB_TO_DKL), light, 1, precision="highest")


def _orientations(intensity: Float[Array, "h w"]) -> Float[Array, "4 h w"]:
    y, x = np.mgrid[-_GABOR_RADIUS : _GABOR_RADIUS + 1, -_GABOR_RADIUS : _GABOR_RADIUS + 1]
    angle = np.deg2rad([0, 45, 90, 135])[:, None, None]
    u, v = y * np.cos(angle) - x * np.sin(angle), y * np.sin(angle) + x * np.cos(angle)
    pair = np.stack([np.cos(2 * u), np.sin(2 * u)]) * np.exp(-u * u / 8 - v * v / 32)
    pair -= pair.mean(PIXELS, keepdims=True)
    pair /= np.linalg.norm(pair, axis=PIXELS, keepdims=True)

    padded = jnp.pad(intensity - intensity[0, 0], _GABOR_RADIUS, "edge")
    size = [next_fast_len(side, real=True) for side in padded.shape]
    # Both phases in one complex filter: the real and imaginary parts are the two responses.
    filters = jnp.fft.fft2((pair[0] + 1j * pair[1]).astype(np.complex64), size)
    response = jnp.fft.ifft2(jnp.fft.fft2(padded, size) * filters)
    first = 2 * _GABOR_RADIUS
    response = response[:, first : padded.shape[0], first : padded.shape[1]]
    return _fade(jnp.abs(response.real) + jnp.abs(response.imag), _GABOR_RADIUS)


def _degrees(features: Float[Array, "n h w"]) -> Float[Array, "n h w"]:
    """Each pixel's total difference from the others, weighted by nearness."""
    count, height, width = features.shape
    sigma = 0.15 * (height + width) / 2
    offsets = (np.subtract.outer(np.arange(n), np.arange(n)) for n in (height, width))
    nearness = jnp.kron(*(jnp.exp(-0.5 * (offset / sigma) ** 2) for offset in offsets))
    flat = features.reshape(count, -1)
    total = lax.map(lambda values: (jnp.abs(values[:, None] - values) * nearness).sum(1), flat)
    varied = jnp.ptp(flat, axis=1, keepdims=True) > _NOISE
    return jnp.where(varied, total, 0).reshape(features.shape)


def _fade(values: Array, border: int) -> Array:
    border = min(border, min(values.shape[-2:]) // 2)
    rows, columns = (
        np.minimum(1, np.minimum(np.arange(n) + 1, n - np.arange(n)) / (border + 1))
        for n in values.shape[-2:]
    )
    return values * np.outer(rows, columns).astype(np.float32)
