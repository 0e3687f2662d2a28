"""A model compiled for prediction.

Each of its networks is compiled apart from the resizing around it, so that a new image size does
not compile a network again.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax import Array

from jaxsal.choices import Projection, Target
from jaxsal.errors import require
from jaxsal.image.batching import over_examples
from jaxsal.io import layouts
from jaxsal.io.description import Description
from jaxsal.io.resizing import Shape
from jaxsal.nn.density import finished
from jaxsal.nn.model import Model, directly


class Predictor:
    """It holds the weights as they are when each network first runs."""

    def __init__(self, model: Model):
        self.model = model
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

    def maps(
        self,
        pixels: np.ndarray,
        projection: Projection,
        target: Target | None = None,
        *,
        baselines: bool = False,
    ) -> dict[str, np.ndarray]:
        """The maps of one image or one whole, level panorama, at the model's own resolution."""
        self.check(projection, target)
        batch = jax.device_put(pixels[None])
        outputs = self.model.outputs(batch, self.run, projection, target, baselines=baselines)
        maps = {name: np.asarray(values, np.float32)[0] for name, values in outputs.items()}
        for name, values in maps.items():
            require(
                values.ndim == 2
                and np.isfinite(values).all()
                and values.min() >= -1e-6 * values.max(),
                f"the {name} map is not [height, width], finite and without negative values",
            )
        return maps

    def shown(self, read: layouts.Read, found: Description, fallback: Shape) -> np.ndarray:
        """What the model is shown of a frame. A model without a size gets `fallback`."""
        size = self.input_size(found.projection, found.eye_shape) or fallback
        return layouts.levelled(layouts.unpacked(read, found, size, extend=True), found)

    def density(
        self,
        shown: np.ndarray,
        found: Description,
        shape: Shape,
        target: Target | None,
        revise: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> np.ndarray:
        """From what `shown` gave to a density of `shape`, as the frame itself is posed."""
        values = revise(next(iter(self.maps(shown, found.projection, target).values())))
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
