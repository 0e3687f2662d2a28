"""Gaussian blur by great-circle distance."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Num
from scipy.sparse import csr_array

from jaxsal.hardware import tracing_for
from jaxsal.image.autodiff import varying_zero
from jaxsal.image.checks import checked_sigma, is_known
from jaxsal.image.filters import apply_filters, shrink_matrix
from jaxsal.sphere.area import area_weights, band_matrix
from jaxsal.sphere.coordinates import Angle
from jaxsal.sphere.sampling import as_image
from jaxsal.sphere.views import rotate_erp

# A finer image is blurred at this many pixels per sigma, so that time grows only with its size.
_PIXELS_PER_SIGMA = 8
_REACH = 4.5


def blur(erp: Num[ArrayLike, "*batch h w c"], sigma: Angle) -> Float[Array, "*batch h w c"]:
    """Gaussian blur by great-circle distance, alike at every latitude.

    Constants and the integral over the sphere are kept.

    Args:
        erp: equirectangular images, [..., height, width, channels].
        sigma: the standard deviation in degrees, above 0. It may be traced; then one that is not
            above 0 gives NaN, and the blur runs at full resolution, which is slow for large images.

    Returns:
        Float32 of the same shape.
    """
    sigma = checked_sigma(sigma)
    erp = as_image(erp).astype(jnp.float32)
    if not is_known(sigma):
        return _traced_blur(erp, sigma)
    height, width = erp.shape[-3:-1]
    rows = math.ceil(_PIXELS_PER_SIGMA * 180 / sigma)
    if rows >= height:
        return _known_blur(erp, sigma)
    return rotate_erp(
        _known_blur(_coarsen(erp, rows), sigma), shape=(height, width), antialias=False
    )


@partial(jax.jit, static_argnums=1)
def _coarsen(erp: Array, rows: int) -> Array:
    """Average rows by the solid angle that they share, so that no mass is lost near the poles."""
    height, width = erp.shape[-3:-1]
    shared = band_matrix(height, rows)
    by_area = csr_array(shared / shared.sum(axis=1)[:, None])
    return apply_filters(erp, by_area, shrink_matrix(width, min(width, 2 * rows), "wrap"), axis=-3)


def _blur(erp: Array, sigma: Angle) -> Array:
    """Between two rows the kernel depends only on the longitude difference: one FFT per pair."""
    height, width = erp.shape[-3:-1]
    row = jnp.arange(height)
    radius = jnp.sin((row + 0.5) * (jnp.pi / height))
    along = jnp.sin(jnp.arange(width) * (jnp.pi / width)) ** 2
    area = area_weights((height, width))
    forward, inverse = _transforms(width)
    spectra = forward(erp)
    # Under `shard_map` and `vmap`, all that the `cond` below reads must vary as sigma does.
    zero = varying_zero(jnp.asarray(sigma).astype(int))
    row, radius, along, area, spectra = (x + zero for x in (row, radius, along, area, spectra))

    def add_row(offset: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        other = (row + offset).clip(0, height - 1)
        haversine = jnp.sin(offset * (jnp.pi / height / 2)) ** 2
        haversine += (radius * radius[other])[:, None] * along
        distance = jnp.rad2deg(2 * jnp.arcsin(jnp.sqrt(haversine.clip(0, 1))))
        weight = area[other] * (other == row + offset)[:, None]
        kernel = forward((jnp.exp(-0.5 * (distance / sigma) ** 2) * weight)[..., None]).real
        return sums[0] + kernel * spectra[..., other, :, :], sums[1] + kernel[:, :1]

    start = jnp.zeros_like(spectra), jnp.zeros((height, 1, 1)) + zero
    if is_known(sigma):
        reach = min(math.ceil(_REACH * sigma * height / 180), height - 1)
        total, norm = lax.fori_loop(-reach, reach + 1, add_row, start)
    else:
        # Reverse mode needs a fixed number of steps, so those out of reach are skipped instead.
        # Without the checkpoint it would store every step's kernel.
        @jax.checkpoint
        def add_near_row(offset: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            is_far = jnp.abs(offset) > jnp.ceil(_REACH * sigma * height / 180)
            return lax.cond(is_far, lambda _, sums: sums, add_row, offset + zero, sums)

        total, norm = lax.fori_loop(1 - height, height, add_near_row, start)
    blurred = inverse(total / norm)
    # Rounding in the FFT must not make a density negative.
    floor = lax.stop_gradient(erp.min((-3, -2), keepdims=True))
    return blurred + lax.stop_gradient(jnp.maximum(floor - blurred, 0))


def _transforms(width: int) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    """To the rows' spectra and back. ONNX has no complex numbers, and gets Hartley's transform."""
    if tracing_for.value != "onnx":
        return partial(jnp.fft.rfft, axis=-2), partial(jnp.fft.irfft, n=width, axis=-2)
    waves = np.fft.fft(np.eye(width, dtype=np.float32))
    forward = partial(jnp.einsum, "kw,...wc->...kc", waves.real - waves.imag)
    return forward, lambda spectra: forward(spectra) / width


_known_blur, _traced_blur = jax.jit(_blur, static_argnums=1), jax.jit(_blur)
