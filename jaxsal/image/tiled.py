"""Large-kernel convolution, a strip of overlapping tiles at a time, in the Fourier domain."""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange
from jax import lax
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.image.autodiff import Pair, bilinear_tangent, varying_zero
from jaxsal.image.convolution import Padding, direct_conv
from jaxsal.image.spectra import (
    Spectrum,
    input_spectrum,
    kernel_spectrum,
    output_spectrum,
    output_tiles,
    product,
)

_TILE, _LARGEST_TILE, _SMALL_IMAGE = 16, 24, 96
# Tiles in a strip: few enough to stay in cache, enough to reuse the kernel's spectrum.
_STRIP_TILES = 64


@partial(jax.jit, static_argnames=("padding", "relu"))
def tiled_conv(
    images: Float[Array, "n h w c"],
    kernel: Float[Array, "k k c o"],
    bias: Float[Array, " o"] | None = None,
    *,
    padding: Padding = "SAME",
    relu: bool = False,
) -> Float[Array, "n new_h new_w o"]:
    """`direct_conv` plus bias and ReLU, on overlapping tiles in the Fourier domain.

    A 7×7 kernel needs a tenth of the multiplications. Derivatives take the same route.

    Args:
        images: floats, [n, height, width, in].
        kernel: [k, k, in, out], with k odd.
        bias: [out], or None for no bias.
        padding: "SAME" or "VALID".
        relu: whether to raise negative results to 0.

    Returns:
        Float32 [n, height, width, out]; with "VALID", k − 1 pixels smaller each way.

    >>> ones = jnp.ones((1, 20, 36, 1))
    >>> round(float(tiled_conv(ones, jnp.ones((7, 7, 1, 1)))[0, 0, 0, 0]), 3)
    16.0
    """
    size = kernel.shape[0]
    require(size % 2 and size == kernel.shape[1], "the kernel must be square, with an odd side")
    require(padding in ("SAME", "VALID"), f"padding must be SAME or VALID, not {padding!r}")
    if bias is None:
        bias = jnp.zeros(kernel.shape[-1])
    margin = {"SAME": size // 2, "VALID": 0}[padding]
    images, kernel, bias = (a.astype(jnp.float32) for a in (images, kernel, bias))
    return _convolve(images, kernel, bias, margin, relu)


class _Strips(NamedTuple):
    """An output cut into rows of tiles, of which `rows` make one strip."""

    shape: tuple[int, int, int]
    tile: int
    tile_rows: int
    tile_columns: int
    rows: int
    total: int

    @classmethod
    def covering(cls, shape: tuple[int, int, int]) -> "_Strips":
        count, height, width = shape
        side = max(height, width)
        # A small image is cut evenly, so that no tile is mostly padding.
        even = 2 * math.ceil(side / math.ceil(side / _LARGEST_TILE) / 2)
        tile = _TILE if side > _SMALL_IMAGE else even
        tile_rows, tile_columns = -(-height // tile), -(-width // tile)
        total = -(-count * tile_rows // max(_STRIP_TILES // tile_columns, 1))
        return cls(shape, tile, tile_rows, tile_columns, -(-count * tile_rows // total), total)

    def cut(self, images: Array, strip: Array, side: int, margin: int) -> Array:
        """One strip's tiles as [side, side, tiles, channels], with zeros outside the images."""
        count, height, width, channels = images.shape
        image, row = jnp.divmod(strip * self.rows + jnp.arange(self.rows)[:, None], self.tile_rows)
        offset = jnp.arange(side) - margin
        y = row * self.tile + offset[:, None, None, None]
        x = jnp.arange(self.tile_columns) * self.tile + offset[:, None, None]
        inside = (image < count) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        index = jnp.where(inside, (image * height + y) * width + x, 0)
        tiles = images.reshape(-1, channels).at[index].get(mode="promise_in_bounds")
        return jnp.where(inside[..., None], tiles, 0).reshape(side, side, -1, channels)

    def canvas(self, channels: int, fill: Array) -> Array:
        return jnp.full(
            (self.total * self.rows * self.tile, self.tile_columns * self.tile, channels), fill
        )

    def paste(self, canvas: Array, strip: Array, tiles: Array) -> Array:
        pixels = rearrange(tiles, "y x (r t) o -> (r y) (t x) o", r=self.rows)
        return lax.dynamic_update_slice_in_dim(
            canvas, pixels, strip * self.rows * self.tile, axis=0
        )

    def crop(self, canvas: Array) -> Array:
        count, height, width = self.shape
        used = canvas[: count * self.tile_rows * self.tile]
        return rearrange(used, "(n h) w o -> n h w o", n=count)[:, :height, :width]


def _zero_after(value: Array) -> Array:
    """A zero that depends on `value`, so that what is built from it is allocated after `value`.

    XLA would otherwise allocate every layer's canvas and spectrum at the start, and reuse none.
    """
    return jnp.minimum(jnp.abs(jnp.nan_to_num(lax.stop_gradient(value[0, 0, 0, 0]))), 0)


@partial(jax.custom_jvp, nondiff_argnums=(3, 4))
def _convolve(images: Array, kernel: Array, bias: Array, margin: int, relu: bool) -> Array:
    count, height, width, _ = images.shape
    overlap = len(kernel) - 1
    growth = 2 * margin - overlap
    strips = _Strips.covering((count, height + growth, width + growth))
    zero, side = _zero_after(images) + varying_zero(kernel, bias), strips.tile + overlap
    spectrum = kernel_spectrum(kernel + zero, side)

    def fill(strip: Array, canvas: Array) -> Array:
        inputs = input_spectrum(strips.cut(images, strip, side, margin))
        tiles = output_tiles(list(map(product, inputs, spectrum)), side, strips.tile) + bias
        return strips.paste(canvas, strip, jnp.maximum(tiles, 0) if relu else tiles)

    return strips.crop(lax.fori_loop(0, strips.total, fill, strips.canvas(len(bias), zero)))


@_convolve.defjvp
def _tangent(
    margin: int, relu: bool, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> Pair:
    (images, kernel, bias), (d_images, d_kernel, d_bias) = primals, tangents
    result = _convolve(images, kernel, bias, margin, relu)
    tangent = d_bias + bilinear_tangent(
        (images, kernel),
        (d_images, d_kernel),
        result,
        forward=lambda x, k: _convolve(x, k, jnp.zeros(bias.shape), margin, False),
        backward=partial(_backward, margin=margin),
        plain=partial(direct_conv, padding=[(margin, margin)] * 2),
    )
    return result, jnp.where(result > 0, tangent, 0) if relu else tangent


def _backward(images: Array, kernel: Array, cotangent: Array, margin: int) -> Pair:
    """⟨conv(x, k), g⟩ = ⟨x, conv(g, flipped k)⟩, so one transform of g serves both gradients."""
    count, height, width, channels = images.shape
    overlap = len(kernel) - 1
    strips = _Strips.covering((count, height, width))
    zero, side = _zero_after(cotangent), strips.tile + overlap
    spectrum, to_kernel = jax.vjp(
        lambda k: kernel_spectrum(k[::-1, ::-1].swapaxes(2, 3), side), kernel + zero
    )

    def fill(strip: Array, state: tuple[Array, Spectrum]) -> tuple[Array, Spectrum]:
        canvas, total = state
        inputs = input_spectrum(strips.cut(cotangent, strip, side, overlap - margin))
        tiles = output_tiles(list(map(product, inputs, spectrum)), side, strips.tile)
        outputs = output_spectrum(strips.cut(images, strip, strips.tile, 0), side)
        total = jax.tree.map(lambda t, g, x: t + product(g.mT, x), total, inputs, outputs)
        return strips.paste(canvas, strip, tiles), total

    start = strips.canvas(channels, zero), jax.tree.map(lambda p: jnp.full_like(p, zero), spectrum)
    canvas, total = lax.fori_loop(0, strips.total, fill, start)
    return strips.crop(canvas), to_kernel(total)[0]
