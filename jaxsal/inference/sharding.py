"""Keeping a sharded batch sharded. A loop over its images would gather them on every device."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
from jax import Array
from jax.sharding import AxisType


def over_shards(function: Callable[[Array], Array]) -> Callable[[Any], Array]:
    """A function from [..., h, w, 3] to [..., h, w], which each device runs on its own images."""

    @cache
    def mapped(mesh: Any, batch: jax.P) -> Callable[[Array], Array]:
        return jax.jit(jax.shard_map(function, mesh=mesh, in_specs=batch, out_specs=batch))

    def sharded(images: Any) -> Array:
        is_traced = isinstance(images, jax.core.Tracer)
        sharding = jax.typeof(images).sharding if is_traced else getattr(images, "sharding", None)
        if not isinstance(sharding, jax.NamedSharding):
            return function(images)
        mesh, batch = sharding.mesh, jax.P(*tuple(sharding.spec)[: images.ndim - 3])
        if mesh.size <= 1 or AxisType.Manual in mesh.axis_types:
            return function(images)
        if mesh.are_all_axes_explicit:  # Only the batch may be split.
            images = jax.reshard(images, jax.NamedSharding(mesh, batch))
        elif is_traced:  # The compiler has yet to choose the layout.
            if not (axes := _dividing(mesh, len(images) if images.ndim > 3 else 1)):
                return function(images)
            batch = jax.P(axes)
        return mapped(mesh, batch)(images)

    return sharded


def _dividing(mesh: Any, count: int) -> tuple[str, ...]:
    """The mesh's axes that a batch of this size can be spread over."""
    axes = []
    for name, size in mesh.shape.items():
        if count % size == 0:
            axes.append(name)
            count //= size
    return tuple(axes)
