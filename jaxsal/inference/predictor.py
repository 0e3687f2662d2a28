"""A model compiled for prediction.

Each of its networks is compiled apart from the resizing around it, so that a new image size does
not compile a network again.
"""

import copy
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import batched
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax import Array

from jaxsal.choices import Projection, Target
from jaxsal.errors import require
from jaxsal.hardware import on_cpu
from jaxsal.image.batching import over_examples
from jaxsal.io import layouts
from jaxsal.io.description import Description
from jaxsal.io.resizing import Shape
from jaxsal.nn.density import finished
from jaxsal.nn.model import Model, directly
from jaxsal.threads import Batcher

Maps = dict[str, np.ndarray]

_BATCH_SIZE = 8
_MOST_VALUES = 2**24  # A larger batch of images would gain nothing, and might not fit.


class Predictor:
    """It holds the weights as they are when each network first runs."""

    def __init__(self, model: Model):
        self.model, self.batch_size = model, 1
        self._batchers: dict[tuple[Any, ...], Batcher[np.ndarray, Maps]] = {}
        self._compiled: dict[tuple[Any, ...], Callable[[Array], Any]] = {}

    @property
    def expects(self) -> Projection | None:
        """A flat model takes panoramas too."""
        return "sphere" if self.model.projection == "sphere" else None

    def run(self, method: Any, batch: Array) -> Any:
        """A `Runner`, which takes the examples of a batch in turn, or some at a time."""
        owner = method.__self__
        if owner.compiler_options is None:
            return directly(method, batch)
        # Only the outermost jit may have options.
        options = (
            () if isinstance(batch, jax.core.Tracer) else tuple(owner.compiler_options.items())
        )
        key = id(owner), method.__name__, options
        if key not in self._compiled:
            graph, state = nnx.split(owner)
            weights, tree = jax.tree.flatten(state)
            self._compiled[key] = partial(_compile(graph, tree, *key[1:]), weights)
        return self._compiled[key](batch)

    def check(self, projection: Projection, target: Target | None) -> None:
        name = self.model.name
        require(target in (None, "gaze", "head"), f"target is gaze or head, not {target!r}")
        require(projection in ("flat", "sphere"), f"no such projection: {projection!r}")
        require(
            self.expects in (None, projection), f"{name} is a 360° model; it takes no flat image"
        )
        require(
            projection == "flat" or target is None or self.model.takes_target,
            f"{name} learned its latitude prior from its own data; leave out the target",
        )

    def input_size(self, projection: Projection, shape: Shape) -> Shape | None:
        return self.model.sphere_size if projection == "sphere" else self.model.size_for(shape)

    def for_many(self) -> "Predictor":
        """For a folder or a film. On an accelerator, it takes images that come together as a batch.

        Every batch is filled to one size, so that a map does not depend on which others were in it.
        """
        if on_cpu() or not self.model.is_compiled:
            return self
        many = copy.copy(self)
        many.batch_size = _BATCH_SIZE
        return many

    def maps(
        self,
        pixels: np.ndarray,
        projection: Projection,
        target: Target | None = None,
        *,
        baselines: bool = False,
    ) -> Maps:
        """The maps of one image or one whole, level panorama, at the model's own resolution."""
        each = partial(self.each, projection=projection, target=target, baselines=baselines)
        if self.batch_size == 1:
            return checked(each([pixels])[0])
        kind = pixels.shape, pixels.dtype, projection, target, baselines
        return checked(self._batchers.setdefault(kind, Batcher(each))(pixels))

    def each(
        self,
        images: Sequence[np.ndarray],
        projection: Projection,
        target: Target | None,
        baselines: bool = False,
    ) -> list[Maps]:
        """`maps` for images of one shape, before they are `checked`."""
        self.check(projection, target)
        results, size = [], self.batch_size
        if images and images[0].size * size > _MOST_VALUES:
            size = 1
        for group in batched(images, size):
            filled = np.stack((group * size)[:size]) if size > 1 else group[0][None]
            outputs = self.model.outputs(
                jax.device_put(filled), self.run, projection, target, baselines=baselines
            )
            maps = {name: np.asarray(values, np.float32) for name, values in outputs.items()}
            results += [{name: maps[name][i] for name in maps} for i in range(len(group))]
        return results

    def shown(self, read: layouts.Read, found: Description, fallback: Shape) -> np.ndarray:
        """What the model is shown of a frame. A model without a size gets `fallback`."""
        size = self.input_size(found.projection, found.eye_shape) or fallback
        return layouts.levelled(layouts.unpacked(read, found, size, extend=True), found)

    def density(
        self, shown: np.ndarray, found: Description, shape: Shape, target: Target | None
    ) -> np.ndarray:
        """From what `shown` gave to a density of `shape`."""
        return posed(next(iter(self.maps(shown, found.projection, target).values())), found, shape)


def checked(maps: Maps) -> Maps:
    for name, values in maps.items():
        require(
            values.ndim == 2 and np.isfinite(values).all() and values.min() >= -1e-6 * values.max(),
            f"the {name} map is not [height, width], finite and without negative values",
        )
    return maps


def posed(values: np.ndarray, found: Description, shape: Shape) -> np.ndarray:
    """From a model's map to a density of `shape`, as the frame itself is posed."""
    values = layouts.levelled(values, found, back=True)
    return finished(values, shape, found.projection, layouts.covered(found, shape))


@lru_cache(maxsize=16)
def _compile(graph: Any, tree: Any, method: str, options: Any) -> Callable[..., Any]:
    def batched(weights: list[Array], batch: Array) -> Any:
        def one(example: Array) -> Any:
            model = nnx.merge(graph, jax.tree.unflatten(tree, weights))
            return jax.tree.map(lambda x: x[0], directly(getattr(model, method), example[None]))

        return over_examples(one, batch)

    return jax.jit(batched, compiler_options=dict(options) or None)
