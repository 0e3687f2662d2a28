"""Where each output pixel samples its source: kept for angles that are known and come again."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from typing import Any, Literal, NamedTuple

import cachetools
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsal.errors import require
from jaxsal.hardware import on_cpu
from jaxsal.image.checks import is_known
from jaxsal.sphere.coordinates import Shape, direction_to_lonlat, lonlat_to_erp

Sampling = Literal["linear", "nearest"]

_KEPT_BYTES = 2**29
# Smaller lookups are not worth arranging, and smaller sources stay in cache in any order.
_ARRANGED_PIXELS, _SORTED_PIXELS = 2**18, 2**21


class Lookup(NamedTuple):
    """For each output pixel, the flat indices of four source pixels and the place between them."""

    corners: tuple[Array, ...]  # top left, top right, bottom left, bottom right
    across: Array
    down: Array
    inside: Array | None = None


class Nearest(NamedTuple):
    """For each output pixel, the flat index of one source pixel."""

    pixel: Array
    inside: Array | None


class Arranged(NamedTuple):
    """A lookup laid out for a CPU, where cache misses and index arithmetic are the cost.

    Nearly all pixels read a plain 2×2 block, found from one index; the few on a seam, pole or
    edge are patched in afterwards. A large source is read in its own order, and `order` puts
    the results back.
    """

    blocks: Lookup
    patches: Lookup
    patched: Array
    order: Array | None
    inside: Array | None


AnyLookup = Lookup | Nearest | Arranged

_kept: cachetools.LRUCache = cachetools.LRUCache(
    _KEPT_BYTES, getsizeof=lambda lookup: sum(part.nbytes for part in jax.tree.leaves(lookup))
)
_used: cachetools.LRUCache = cachetools.LRUCache(4096)
_lock = threading.Lock()


def kept(build: Callable[..., Lookup]) -> Callable[..., AnyLookup]:
    """Compile `build(camera, source_shape, *static)`, and cache it for a camera that recurs.

    `camera` is a nested tuple of numbers. The function returned also takes `method`.
    """

    @partial(jax.jit, static_argnums=(1, 2))
    def compiled(camera: Any, static: tuple[Any, ...], nearest: bool) -> Lookup | Nearest:
        lookup = build(camera, *static)
        return _nearest(lookup) if nearest else lookup

    def concrete(camera: Any, static: tuple[Any, ...], nearest: bool) -> AnyLookup:
        lookup = compiled(camera, static, nearest)
        if on_cpu() and not nearest and lookup.across.size >= _ARRANGED_PIXELS:
            return jax.device_put(_arrange(jax.device_get(lookup), static[0]))
        return lookup

    @cachetools.cached(_kept, key=lambda *key: (build, *key), lock=_lock)
    def remembered(*key: Any) -> AnyLookup:
        # A new thread is outside the caller's jit or pmap, so no tracer or mesh gets kept.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(concrete, *key).result()

    @wraps(build)
    def lookup(camera: Any, *static: Any, method: Sampling) -> AnyLookup:
        if not is_known(camera):
            return compiled(camera, static, is_nearest(method))
        key = jax.tree.map(float, camera), static, is_nearest(method)
        # Keeping a lookup costs far more than using it, and most new angles never come again.
        return compiled(*key) if _is_first_use(build, *key) else remembered(*key)

    return lookup


def _is_first_use(*key: Any) -> bool:
    """Never under `jit`, whose program will run again."""
    if not is_known(jax.device_put(np.False_)):
        return False
    with _lock:
        is_new, _used[key] = key not in _used, True
    return is_new


def is_nearest(method: Sampling) -> bool:
    """Whether `method` is "nearest". An unknown one is refused."""
    require(method in ("linear", "nearest"), f"method must be linear or nearest, not {method!r}")
    return method == "nearest"


def erp_lookup(directions: Array, shape: Shape) -> Lookup:
    """Sample an equirectangular image: longitude wraps, and rows continue over each pole."""
    height, width = shape
    x, y = lonlat_to_erp(*direction_to_lonlat(directions), shape)
    (column, across), (row, down) = _split(x - 0.5), _split(y - 0.5)

    def index(row: Array, column: Array) -> Array:
        nearest = row.clip(0, height - 1)
        return nearest * width + (column + (row != nearest) * (width // 2)) % width

    return Lookup(tuple(index(row + i, column + j) for i, j in np.ndindex(2, 2)), across, down)


def plane_lookup(x: Array, y: Array, shape: Shape, plane: Array | int = 0) -> Lookup:
    """Sample one of a stack of flat images at (x, y), repeating its edge."""
    height, width = shape
    column, across = _split(jnp.clip(x - 0.5, 0, width - 1))
    row, down = _split(jnp.clip(y - 0.5, 0, height - 1))
    first = (plane * height + row) * width + column
    right, below = column < width - 1, (row < height - 1) * width
    return Lookup((first, first + right, first + below, first + below + right), across, down)


def _nearest(lookup: Lookup) -> Nearest:
    corner = 2 * (lookup.down >= 0.5) + (lookup.across >= 0.5)
    return Nearest(jnp.choose(corner, lookup.corners, mode="clip"), lookup.inside)


def _split(position: Array) -> tuple[Array, Array]:
    whole = jnp.floor(position)
    return whole.astype(jnp.int32), position - whole


def _arrange(lookup: Any, source: tuple[int, ...]) -> Any:
    if min(source[-2:]) < 2:
        return lookup
    shape, width, pixels = lookup.across.shape, source[-1], np.prod(source)
    flat = jax.tree.map(np.ravel, lookup._replace(inside=None))
    order = None
    if pixels >= _SORTED_PIXELS:
        # Sixteen bits of each index are enough, and sort in linear time.
        reading = np.argsort((flat.corners[0] * (2**16 / pixels)).astype(np.uint16), kind="stable")
        flat = jax.tree.map(lambda part: part[reading], flat)
        order = np.empty(shape, np.uint32)
        order.ravel()[reading] = np.arange(len(reading))
    first, right, below, _ = flat.corners
    irregular = (right != first + 1) | (below != first + width)
    # Without a real scatter between them, XLA would fuse the two gathers and undo the sorting.
    irregular[:2] = True
    blocks = flat._replace(corners=(np.where(irregular, 0, first).astype(np.uint32),))
    blocks = jax.tree.map(lambda part: part.reshape(shape), blocks)
    patches = jax.tree.map(lambda part: part[irregular], flat)
    patched: Any = np.flatnonzero(irregular).astype(np.int32)
    return Arranged(blocks, patches, patched, order, lookup.inside)  # type: ignore[arg-type]
