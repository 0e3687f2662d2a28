"""Where the maps to be scored come from: a model, or a folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from jaxsal.choices import MapValues, Target
from jaxsal.data.example import Example
from jaxsal.inference.predictor import Predictor
from jaxsal.io.maps import MapFolder, read_map
from jaxsal.io.values import linear

# An example's maps by name, with the final one first.
MapSource = Callable[[Example], Mapping[str, np.ndarray]]


@dataclass(frozen=True)
class Predictions:
    """Saved maps, for `evaluate` to score in place of a model's.

    Attributes:
        folder: holds a map for each image, under its stem, and in subfolders where the images'
            names have them.
    """

    folder: str | Path

    def __str__(self) -> str:
        return str(self.folder)


@dataclass(frozen=True)
class HeldOut:
    """For each image's checksum, the run of a cross-validation that never saw the image."""

    runs: Mapping[str, Path]

    def __str__(self) -> str:
        return f"{len(set(self.runs.values()))}-fold cross-validation"


def chosen_maps(by_checksum: Mapping[str, MapSource]) -> MapSource:
    return lambda example: by_checksum[example.checksum](example)


def predicted_maps(predictor: Predictor, target: Target | None, baselines: bool) -> MapSource:
    predictor = predictor.for_many()

    def predict(example: Example) -> dict[str, np.ndarray]:
        pixels = example.pixels(predictor.input_size(example.projection, example.shape))
        return predictor.maps(pixels, example.projection, target, baselines=baselines)

    return predict


def saved_maps(folder: Path, kind: MapValues) -> MapSource:
    listed = cache(MapFolder)

    def read(example: Example) -> dict[str, np.ndarray]:
        path = listed((folder / example.name).parent).of(example.image)
        shapes = example.bin_shapes if path.suffix.lower() == ".bin" else ()
        return {"predictions": example.placed(linear(read_map(path, shapes), kind, path))}

    return read
