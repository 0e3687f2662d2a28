"""Maps that a stronger model labels, which are smoother than those of fifteen people."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax import Array

from jaxsal.data.example import Arrays, Example
from jaxsal.data.leaks import fingerprints_of, unknown_to
from jaxsal.data.prepared import Prepared
from jaxsal.errors import require
from jaxsal.image.windows import strip_map
from jaxsal.io.files import files_in
from jaxsal.io.images import IMAGE_SUFFIXES, Picture
from jaxsal.models.readout.model import ReadoutModel
from jaxsal.models.readout.network import Framing
from jaxsal.nn.weights import weights_digest
from jaxsal.training.features import cached_features, feature_extractor


def unlabelled_examples(folder: Path, held_out: Sequence[Example]) -> list[Example]:
    """A folder's images, without copies of those that are `held_out`."""
    examples = [
        Example(f"unlabelled/{path.stem}", "flat", path, Picture(path).tagged.shape, sigma=1)
        for path in files_in(folder, IMAGE_SUFFIXES)
    ]
    require(examples, f"{folder} holds no images")
    return unknown_to(examples, fingerprints_of(held_out))


def set_of(example: Example, sets: Sequence[str]) -> np.ndarray:
    """A 1 for the data set that the example is from, if it is among them."""
    return np.array([example.name.startswith(f"{name}/") for name in sets], np.float32)


def teacher_maps(
    teacher: ReadoutModel, examples: Sequence[Example]
) -> Callable[[Example], np.ndarray]:
    """Label the examples, each with the centre bias and blur of its own data set."""
    extract, settings = feature_extractor(teacher.trunk), teacher.settings
    graph, weights = nnx.split(teacher.readout)

    @partial(jax.jit, static_argnums=2)
    def read(weights: Any, features: Arrays, *framing: Any) -> Array:
        return nnx.merge(graph, weights)(cached_features(features), None, Framing(*framing))[1]

    def label(example: Example) -> Arrays:
        size = teacher.size_for(example.shape)
        pixels, along = example.pixels(size)[None], teacher.along(size)

        def logs(images: np.ndarray) -> Array:
            shape, sets = teacher.map_shape(images.shape[1:3]), set_of(example, settings.sets)
            return read(weights, extract({"image": images}), shape, sets[None], along[None])

        if along.any():
            values = strip_map(lambda window: logs(window).mean(0), pixels, settings.input_size)
        else:
            values = jax.nn.softmax(logs(pixels), (-2, -1)).mean(0)
        return {"map": np.asarray(values[0])}

    groups, recipe = defaultdict(list), (settings, weights_digest(teacher))
    for example in examples:
        groups[tuple(set_of(example, settings.sets))].append(example)
    places: dict[Example, tuple[Prepared, int]] = {}
    for shown_as, group in groups.items():
        maps = Prepared(group, label, "taught", shown_as, *recipe).ready()
        places |= {example: (maps, index) for index, example in enumerate(group)}

    def taught(example: Example) -> np.ndarray:
        maps, index = places[example]
        return maps[index]["map"]

    return taught
