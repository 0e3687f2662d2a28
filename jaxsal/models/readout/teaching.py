"""What stronger models teach: maps that are smoother than fifteen people's, and hidden features."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jaxsal.choices import Projection
from jaxsal.data.example import Arrays, Example
from jaxsal.data.leaks import fingerprints_of, unknown_to
from jaxsal.data.prepared import Prepared
from jaxsal.errors import require
from jaxsal.image import resize
from jaxsal.image.windows import strip_map
from jaxsal.inference.predictor import Predictor
from jaxsal.io.files import files_in
from jaxsal.io.images import IMAGE_SUFFIXES, Picture
from jaxsal.io.resizing import Shape, has_aspect, resize_pixels
from jaxsal.models.readout.model import ReadoutModel
from jaxsal.models.readout.network import Framing
from jaxsal.nn.weights import weights_digest
from jaxsal.training.features import cached_features, feature_extractor

_HINT_STRIDE = 16


def unlabelled_examples(
    folder: Path, projection: Projection, held_out: Sequence[Example]
) -> list[Example]:
    """A folder's images, without copies of those that are `held_out`."""
    examples = [
        Example(f"unlabelled/{path.stem}", projection, path, Picture(path).tagged.shape, sigma=1)
        for path in files_in(folder, IMAGE_SUFFIXES)
    ]
    require(examples, f"{folder} holds no images")
    for example in examples:
        is_right = projection == "flat" or has_aspect(example.shape, 2)
        require(is_right, f"{example.image} is not a whole equirectangular panorama")
    return unknown_to(examples, fingerprints_of(held_out))


def set_of(example: Example, sets: Sequence[str]) -> np.ndarray:
    """A 1 for the data set that the example is from, if it is among them."""
    return np.array([example.name.startswith(f"{name}/") for name in sets], np.float32)


class Teacher:
    """It labels each flat example with the centre bias and blur of that example's own data set."""

    def __init__(self, model: ReadoutModel):
        self.model, self.key = model, (model.settings, weights_digest(model))
        self._extract, self._predictor = feature_extractor(model.trunk), Predictor(model)
        self._readout = nnx.split(model.readout)

    def maps(self, examples: Sequence[Example]) -> Callable[[Example], np.ndarray]:
        groups = defaultdict(list)
        for example in examples:
            groups[tuple(set_of(example, self.model.settings.sets))].append(example)
        places: dict[Example, tuple[Prepared, int]] = {}
        for shown_as, group in groups.items():
            maps = Prepared(group, self._label, "taught", shown_as, *self.key).ready()
            places |= {example: (maps, index) for index, example in enumerate(group)}

        def taught(example: Example) -> np.ndarray:
            maps, index = places[example]
            return maps[index]["map"]

        return taught

    def _label(self, example: Example) -> Arrays:
        model, size = self.model, self._predictor.input_size(example.projection, example.shape)
        if example.projection == "sphere":
            return {"map": self._predictor.maps(example.pixels(size), "sphere")[model.name]}
        pixels, sets = example.pixels(size)[None], set_of(example, model.settings.sets)
        along = model.along(pixels.shape[1:])

        def logs(images: np.ndarray) -> Array:
            framing = model.map_shape(images.shape[1:3]), sets[None], along[None]
            return _logs(*self._readout, self._extract({"image": images}), *framing)

        if along.any():
            values = strip_map(
                lambda window: logs(window).mean(0), pixels, model.settings.input_size
            )
        else:
            values = jax.nn.softmax(logs(pixels), (-2, -1)).mean(0)
        return {"map": np.asarray(values[0])}


class Guide:
    """It gives the first `width` of the hidden features that its readouts begin with."""

    def __init__(self, model: ReadoutModel, width: int):
        most = model.settings.members * model.settings.width
        require(0 < width <= most, f"with this guide, model.hints must be from 1 to {most}")
        self.model, self.width, self.key = model, width, (weights_digest(model), width)
        self._extract, self._readout = feature_extractor(model.trunk), nnx.split(model.readout)

    def hints(self, pixels: np.ndarray, whole: Example | None) -> np.ndarray:
        """For the student's `pixels`, which show `whole` unless they are a window."""
        size = self.model.size_for((pixels.shape[0], pixels.shape[1]))
        sharp = whole.pixels(size) if whole else resize_pixels(pixels, size)
        grid = tuple(max(side // _HINT_STRIDE, 1) for side in pixels.shape[:2])
        hints = _projected(*self._readout, self._extract({"image": sharp[None]}), grid)
        return np.asarray(hints[0, ..., : self.width], np.float16)


@partial(jax.jit, static_argnums=(0, 3))
def _logs(graph: Any, weights: Any, features: Arrays, *framing: Any) -> Array:
    return nnx.merge(graph, weights)(cached_features(features), None, Framing(*framing))[1]


@partial(jax.jit, static_argnums=(0, 3))
def _projected(graph: Any, weights: Any, features: Arrays, grid: Shape) -> Array:
    members = nnx.merge(graph, weights).members
    return resize(
        jnp.concatenate([m.projected(cached_features(features)) for m in members], -1), grid
    )
