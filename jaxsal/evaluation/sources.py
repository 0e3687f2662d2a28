"""Where the maps to be scored come from: a model, or a folder."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from jaxsal.data.example import Example
from jaxsal.inference.predictor import Predictor
from jaxsal.io.images import read_map
from jaxsal.io.saved import SavedMaps

# An example's maps by name, with the final one first.
MapSource = Callable[[Example], Mapping[str, np.ndarray]]


def predicted_maps(predictor: Predictor) -> MapSource:
    return lambda example: predictor.maps(example.pixels(predictor.input_shape))


def saved_maps(folder: Path) -> MapSource:
    """Files named after the images, in subfolders where the images' names have them."""
    listed = cache(SavedMaps)

    def read(example: Example) -> dict[str, np.ndarray]:
        path = listed((folder / example.name).parent).of(example.image)
        shapes = example.bin_shapes if path.suffix.lower() == ".bin" else ()
        return {"predictions": read_map(path, shapes)}

    return read
