"""Scores for each image of a data set."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from tqdm import tqdm

from jaxsal import metrics, sphere
from jaxsal.data.example import Example, fit_map
from jaxsal.data.folder import Split
from jaxsal.errors import require
from jaxsal.io.files import by_stem, files_in
from jaxsal.io.images import MAP_SUFFIXES, read_map

MapSource = Callable[[Example], Mapping[str, np.ndarray]]

_ROW = 1024


class Scores(NamedTuple):
    """`values[output][image][metric]`, with the final output first."""

    values: dict[str, dict[str, dict[str, float]]]
    skipped: list[str]

    @property
    def images(self) -> list[str]:
        return list(next(iter(self.values.values())))

    def means(self) -> dict[str, dict[str, float]]:
        """Each metric's mean over the images that have it."""
        means = {}
        for output, images in self.values.items():
            names = dict.fromkeys(name for row in images.values() for name in row)
            columns = {n: [row[n] for row in images.values() if n in row] for n in names}
            means[output] = {name: float(np.mean(column)) for name, column in columns.items()}
        return means


def score(split: Split, maps_of: MapSource, *, threshold_auc: bool = False) -> Scores:
    """Resize each prediction to its truth and score it, by area on the sphere."""
    scores = Scores({}, list(split.skipped))
    for example in tqdm(split.examples, "scoring", leave=False, disable=None):
        truth = example.truth()
        if not truth.any():
            scores.skipped.append(example.name)
            continue
        shape = truth.shape[0], truth.shape[1]
        area = np.asarray(sphere.area_weights(shape)) if example.projection == "sphere" else 1
        known = [_packed(x) for x in (truth, example.counts(shape), np.broadcast_to(area, shape))]
        for output, values in maps_of(example).items():
            require(np.isfinite(values).all(), f"the {output} map of {example.name} is not finite")
            prediction = _packed(fit_map(values, shape, example.projection))
            row = {
                name: float(v) for name, v in _measure(prediction, *known, threshold_auc).items()
            }
            if not len(example.fixations):
                del row["nss"]
            scores.values.setdefault(output, {})[example.name] = row
    require(scores.values, "every ground-truth map is empty")
    return scores


def saved_maps(folder: Path) -> MapSource:
    """Predictions from files named after the images; an .npy file goes before a picture."""
    found: dict[Path, dict[str, Path]] = {}

    def read(example: Example) -> dict[str, np.ndarray]:
        place = (folder / example.name).parent
        if place not in found:
            arrays = by_stem(files_in(place, (".npy",)))
            pictures = [p for p in files_in(place, MAP_SUFFIXES) if p.stem.lower() not in arrays]
            found[place] = by_stem(pictures) | arrays
        stem = example.image.stem.lower()
        require(stem in found[place], f"{place} has no prediction for {example.image.name}")
        return {"predictions": read_map(found[place][stem])}

    return read


def _packed(values: np.ndarray) -> np.ndarray:
    """Pixels in a power-of-two block, padded with weight 0, so that few sizes are compiled."""
    block = np.zeros(max(1 << (values.size - 1).bit_length(), _ROW), np.float32)
    block[: values.size] = values.ravel()
    return block.reshape(-1, _ROW)


@partial(jax.jit, static_argnums=4)
def _measure(
    prediction: Array, truth: Array, counts: Array, weights: Array, threshold_auc: bool
) -> dict[str, Array]:
    chosen = {"cc": metrics.cc, "kld": metrics.kld, "sim": metrics.sim}
    chosen |= {"threshold_auc": metrics.threshold_auc} if threshold_auc else {}
    scores = {name: metric(prediction, truth, weights=weights) for name, metric in chosen.items()}
    return scores | {"nss": metrics.nss(prediction, counts, weights=weights)}
