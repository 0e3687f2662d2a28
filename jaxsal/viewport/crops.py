"""Rectangles of a flat map: the attention in them, and the best one of an aspect ratio."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxsal.errors import require
from jaxsal.image.checks import checked_maps, is_known
from jaxsal.image.scaling import PIXELS, normalised

PLACES = 129  # Of a window, from one end of the image to the other. One is the centre.
# Chosen on training photographs, as a balance between the two figures of `benchmarks/crops.py`.
_TAPER, _EDGE_COST, _EDGE_WIDTH = 0.03, 1.0, 0.03


class Crop(NamedTuple):
    """A window in pixels of the map, and its share of attention."""

    left: Float[Array, "*batch"]
    top: Float[Array, "*batch"]
    width: Float[Array, "*batch"]
    height: Float[Array, "*batch"]
    share: Float[Array, "*batch"]


def box_shares(
    density: Float[ArrayLike, "*batch h w"], boxes: Float[ArrayLike, "*batch count 4"]
) -> Float[Array, "*batch count"]:
    """The share of a flat map inside each box. Pixels that a box cuts through are split exactly.

    Args:
        density: non-negative maps, [..., height, width], at any scale.
        boxes: (left, top, width, height) in pixels of the map, [..., count, 4]. They may overlap,
            and reach outside.

    Returns:
        [..., count], from 0 to 1.

    >>> box_shares(jnp.ones((4, 8)), [[0, 0, 2, 4], [6, 2, 9, 9]]).tolist()
    [0.25, 0.125]
    """
    (density,), boxes = checked_maps(density), jnp.asarray(boxes, jnp.float32)
    require(
        boxes.ndim >= 2 and boxes.shape[-1] == 4,
        f"boxes are [..., count, 4], as left, top, width and height, not {list(boxes.shape)}",
    )
    return _box_shares(density, boxes)


def best_crop(density: Float[ArrayLike, "*batch h w"], aspect: ArrayLike) -> Crop:
    """The largest window of an aspect ratio, placed to hold attention and to keep it off the edges.

    Args:
        density: non-negative flat maps, [..., height, width], at any scale, with square pixels.
        aspect: the window's width over its height, such as 9 / 16. It may be traced.

    Returns:
        A `Crop`, each of whose fields is [...]. An even map gives the centre.

    >>> crop = best_crop(jnp.zeros((8, 32)).at[:, 22:26].set(1), 1.0)
    >>> [round(float(value)) for value in crop]
    [20, 0, 8, 8, 1]
    """
    (density,) = checked_maps(density)
    require(
        jnp.ndim(aspect) == 0 and (not is_known(aspect) or 0 < np.asarray(aspect) < np.inf),
        f"aspect is one positive number, the width over the height, not {aspect}",
    )
    return _best_crop(density, aspect)


@jax.jit
def crop_scores(density: Array, size: Array) -> Array:
    """[..., PLACES], for a window whose (height, width) are these fractions of the map's.

    Attention counts a little more in the middle. A peak near an edge costs, on either side of it,
    since that is a subject which is cut.
    """
    places = jnp.linspace(0, 1, PLACES)[:, None]

    def weights(pixels: int, side: Array) -> tuple[Array, Array, Array]:
        start = places * (1 - side)
        at = ((jnp.arange(pixels) + 0.5) / pixels - start) / side
        reach = jnp.minimum(_EDGE_WIDTH / side, 0.2)
        # The image's own border cuts nothing anew.
        edges = sum(
            (beyond / 0.02).clip(0, 1) * jnp.exp(-0.5 * (distance / reach) ** 2)
            for beyond, distance in ((start, at), (1 - side - start, 1 - at))
        )
        taper = 1 - _TAPER * (side < 1) * (2 * at - 1).clip(-1, 1) ** 2
        return _covered(start[:, 0] * pixels, side * pixels, pixels), taper, jnp.asarray(edges)

    (rows, down, row_edges), (columns, across, column_edges) = map(
        weights, density.shape[-2:], size
    )
    density = normalised(density)
    above = (density - density.mean(PIXELS, keepdims=True)).clip(0)
    peaks = above * above / density.max(PIXELS, keepdims=True).clip(1e-30)
    cut = _weighted(peaks, row_edges, columns) + _weighted(peaks, rows, column_edges)
    held = _weighted(density, rows * down, columns * across)
    return held - _EDGE_COST * cut - 1e-3 * jnp.abs(places[:, 0] - 0.5)


@jax.jit
def _best_crop(density: Array, aspect: Array) -> Crop:
    shape = jnp.array(density.shape[-2:])
    size = jnp.minimum(shape, jnp.array([shape[1] / aspect, shape[0] * aspect]))
    scores = crop_scores(density, size / shape)
    place = scores.argmax(-1) / (PLACES - 1) + 0 * scores.sum(-1)  # NaN stays NaN.
    top, left = (place * slack for slack in shape - size)
    box = jnp.stack(jnp.broadcast_arrays(left, top, size[1], size[0]), -1)
    return Crop(*jnp.unstack(box, axis=-1), _box_shares(density, box[..., None, :])[..., 0])  # type: ignore[call-arg]


@jax.jit
def _box_shares(density: Array, boxes: Array) -> Array:
    left, top, width, height = jnp.unstack(boxes, axis=-1)
    rows, columns = map(_covered, (top, left), (height, width), density.shape[-2:])
    return _weighted(normalised(density), rows, columns)


def _covered(start: Array, length: Array, pixels: int) -> Array:
    """How much of each pixel lies in each stretch."""
    first, last = (
        (edge[..., None] - jnp.arange(pixels)).clip(0, 1) for edge in (start, start + length)
    )
    return (last - first).clip(0)


def _weighted(density: Array, rows: Array, columns: Array) -> Array:
    return (jnp.matmul(rows, density, precision="highest") * columns).sum(-1)
