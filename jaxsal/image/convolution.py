"""Convolutions that give the plain result with fewer multiplications.

Images are [batch, height, width, channels] and kernels [k, k, in, out] with k odd, as in Flax.
"""

from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import lax
from jaxtyping import Array, Float

from jaxsal.errors import require
from jaxsal.image.spectra import convolve_tiles, kernel_spectrum

Padding = Literal["SAME", "VALID"]

_TILE = 16
# Tiles transformed at once: few enough to stay in cache, enough to reuse the kernel's spectrum.
_FORWARD_TILES, _BACKWARD_TILES = 64, 128


def direct_conv(
    images: Float[Array, "n h w c"],
    kernel: Float[Array, "k k c o"],
    *,
    padding: Padding | list[tuple[int, int]] = "SAME",
    stride: int = 1,
) -> Float[Array, "n new_h new_w o"]:
    """XLA's own convolution, in the images' precision."""
    return lax.conv_general_dilated(
        images,
        kernel.astype(images.dtype),
        (stride, stride),
        padding,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


def upsampled_conv(
    images: Float[Array, "n h w c"], kernel: Float[Array, "3 3 c o"]
) -> Float[Array, "n 2*h 2*w o"]:
    """Nearest-neighbour ×2, then a 3×3 "SAME" convolution, as four 2×2 ones on the small image."""
    height, width = images.shape[1:3]
    # [output parity, small tap, large tap]: which of the three taps land on the same small pixel.
    merge = np.array([[[1, 0, 0], [0, 1, 1]], [[1, 1, 0], [0, 0, 1]]], np.float32)
    merged = jnp.einsum("aiy,bjx,yxco->ijcabo", merge, merge, kernel, precision="highest")
    phases = direct_conv(images, merged.reshape(2, 2, kernel.shape[2], -1), padding=[(1, 1)] * 2)
    phases = rearrange(phases, "n h w (a b o) -> a b n h w o", a=2, b=2)
    aligned = [phases[a, b, :, a : a + height, b : b + width] for a, b in np.ndindex(2, 2)]
    return rearrange(aligned, "(a b) n h w o -> n (h a) (w b) o", a=2)


@partial(jax.jit, static_argnames=("padding", "relu"))
def tiled_conv(
    images: Float[Array, "n h w c"],
    kernel: Float[Array, "k k c o"],
    bias: Float[Array, " o"] | None = None,
    *,
    padding: Padding = "SAME",
    relu: bool = False,
) -> Float[Array, "n new_h new_w o"]:
    """`direct_conv` plus bias and ReLU, on overlapping tiles in the Fourier domain, in float32.

    A 7×7 kernel needs a tenth of the multiplications. Reverse-mode gradients take the same route;
    forward mode is not supported.

    >>> ones = jnp.ones((1, 20, 36, 1))
    >>> round(float(tiled_conv(ones, jnp.ones((7, 7, 1, 1)))[0, 0, 0, 0]), 3)
    16.0
    """
    size = kernel.shape[0]
    require(size % 2 and size == kernel.shape[1], "the kernel must be square, with an odd side")
    if bias is None:
        bias = jnp.zeros(kernel.shape[-1])
    margin = {"SAME": size // 2, "VALID": 0}[padding]
    images, kernel, bias = (a.astype(jnp.float32) for a in (images, kernel, bias))
    return _convolve(images, kernel, bias, margin, relu)


class _Strips(NamedTuple):
    """An output cut into rows of tiles, of which `rows` make one strip."""

    shape: tuple[int, int, int]
    tile_rows: int
    tile_columns: int
    rows: int
    total: int

    @classmethod
    def covering(cls, shape: tuple[int, int, int], tiles: int) -> "_Strips":
        count, height, width = shape
        tile_rows, tile_columns = -(-height // _TILE), -(-width // _TILE)
        total = -(-count * tile_rows // max(tiles // tile_columns, 1))
        return cls(shape, tile_rows, tile_columns, -(-count * tile_rows // total), total)

    def cut(self, images: Array, strip: Array, side: int, margin: int) -> Array:
        """One strip's tiles as [side, side, tiles, channels], with zeros outside the images."""
        count, height, width, channels = images.shape
        image, row = jnp.divmod(strip * self.rows + jnp.arange(self.rows)[:, None], self.tile_rows)
        offset = jnp.arange(side) - margin
        y = row * _TILE + offset[:, None, None, None]
        x = jnp.arange(self.tile_columns) * _TILE + offset[:, None, None]
        inside = (image < count) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        index = jnp.where(inside, (image * height + y) * width + x, 0)
        # Without the barrier the indices are computed again for every channel.
        index, inside = lax.optimization_barrier((index, inside))
        tiles = images.reshape(-1, channels).at[index].get(mode="promise_in_bounds")
        return jnp.where(inside[..., None], tiles, 0).reshape(side, side, -1, channels)

    def canvas(self, channels: int, fill: Array) -> Array:
        return jnp.full((self.total * self.rows * _TILE, self.tile_columns * _TILE, channels), fill)

    def paste(self, canvas: Array, strip: Array, tiles: Array) -> Array:
        pixels = rearrange(tiles, "y x (r t) o -> (r y) (t x) o", r=self.rows)
        return lax.dynamic_update_slice_in_dim(canvas, pixels, strip * self.rows * _TILE, axis=0)

    def crop(self, canvas: Array) -> Array:
        count, height, width = self.shape
        used = canvas[: count * self.tile_rows * _TILE]
        return rearrange(used, "(n h) w o -> n h w o", n=count)[:, :height, :width]


def _zero_after(value: Array) -> Array:
    """A zero that waits for `value`.

    XLA would otherwise allocate every layer's canvas and spectrum at the start, and reuse none.
    """
    return jnp.minimum(jnp.abs(jnp.nan_to_num(value[0, 0, 0, 0])), 0)


@partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def _convolve(images: Array, kernel: Array, bias: Array, margin: int, relu: bool) -> Array:
    count, height, width, _ = images.shape
    overlap = len(kernel) - 1
    growth, side = 2 * margin - overlap, _TILE + overlap
    strips = _Strips.covering((count, height + growth, width + growth), _FORWARD_TILES)
    zero = _zero_after(images)
    spectrum = kernel_spectrum(kernel + zero, side)

    def fill(strip: Array, canvas: Array) -> Array:
        tiles = convolve_tiles(strips.cut(images, strip, side, margin), spectrum, _TILE) + bias
        return strips.paste(canvas, strip, jnp.maximum(tiles, 0) if relu else tiles)

    return strips.crop(lax.fori_loop(0, strips.total, fill, strips.canvas(len(bias), zero)))


def _forward(
    images: Array, kernel: Array, bias: Array, margin: int, relu: bool
) -> tuple[Array, tuple[Array, Array, Array | None]]:
    result = _convolve(images, kernel, bias, margin, relu)
    return result, (images, kernel, result if relu else None)


def _backward(
    margin: int, _relu: bool, saved: tuple[Array, Array, Array | None], cotangent: Array
) -> tuple[Array, Array, Array]:
    """⟨conv(x, k), g⟩ = ⟨x, conv(g, flipped k)⟩, so one transform of g serves both gradients."""
    images, kernel, activated = saved
    if activated is not None:
        cotangent = jnp.where(activated > 0, cotangent, 0)
    count, height, width, channels = images.shape
    overlap = len(kernel) - 1
    side = _TILE + overlap
    strips = _Strips.covering((count, height, width), _BACKWARD_TILES)
    zero = _zero_after(cotangent)
    spectrum, to_kernel = jax.vjp(
        lambda k: kernel_spectrum(k[::-1, ::-1].swapaxes(2, 3), side), kernel + zero
    )

    def fill(strip: Array, state: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
        canvas, total = state
        tiles = strips.cut(cotangent, strip, side, overlap - margin)
        result, to_spectrum = jax.vjp(lambda s: convolve_tiles(tiles, s, _TILE), spectrum)
        (share,) = to_spectrum(strips.cut(images, strip, _TILE, 0))
        return strips.paste(canvas, strip, result), jax.tree.map(jnp.add, total, share)

    start = strips.canvas(channels, zero), [jnp.full_like(plane, zero) for plane in spectrum]
    canvas, total = lax.fori_loop(0, strips.total, fill, start)
    return strips.crop(canvas), to_kernel(total)[0], cotangent.sum((0, 1, 2))


_convolve.defvjp(_forward, _backward)
