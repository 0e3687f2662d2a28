"""Fit and score the sphere pipeline's constants, leave-one-out.

python -m benchmarks.sphere PANORAMAS HEAD_LATITUDES.csv HEAD_MAPS HEAD_LOGS

The first, third and fourth are folder data sets. The table has the columns latitude and samples.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize, minimize_scalar

from jaxsal import metrics, sphere
from jaxsal.data.example import Example
from jaxsal.data.splits import read_split
from jaxsal.evaluation import Judge
from jaxsal.inference.opening import open_predictor
from jaxsal.io.resizing import fit_map
from jaxsal.models.readout.model import SPHERE_SHAPE, anchored_views, rotated_back
from jaxsal.nn.viewing import VIEWING, Viewing
from jaxsal.settings import DataSettings

MODELS = ("lite", "best")
START = np.log([0.7, 50, 0.3])  # Gain, scale and floor.


def blended_scores(examples: list[Example]) -> np.ndarray:
    """[model, panorama, height, width]."""

    def one(name: str, example: Example) -> jax.Array:
        predictor = open_predictor(name)
        shape = predictor.model.sphere_size
        views, turn = anchored_views(example.pixels(shape), shape[0] // 2)
        scores = predictor.model.view_scores(views, predictor.run)
        return rotated_back(sphere.blend_views(scores, SPHERE_SHAPE), turn)

    return np.array([[one(name, example) for example in examples] for name in MODELS])


def correlations(scores: np.ndarray, example: Example, viewing: Viewing) -> list[float]:
    """Each model's CC, as `eval.py` takes it."""
    judge = Judge(example.truth(), projection="sphere")
    maps = np.asarray(viewing.density(scores))
    return [judge(fit_map(values, judge.shape, "sphere"))["cc"] for values in maps]


def fit_gaze(examples: list[Example]) -> None:
    """Both models share the constants, which maximise their mean CC."""
    scores = blended_scores(examples)
    truths = np.stack([example.truth(SPHERE_SHAPE) for example in examples])

    def viewing_of(logarithms: np.ndarray) -> Viewing:
        gain, scale, floor = jnp.exp(logarithms)
        return VIEWING["gaze"]._replace(gain=gain, scale=scale, floor=floor)

    @jax.jit
    @jax.value_and_grad
    def loss(logarithms: np.ndarray, kept: np.ndarray) -> jax.Array:
        maps = viewing_of(logarithms).density(scores)
        each = metrics.cc(maps, truths, weights=sphere.area_weights(SPHERE_SHAPE)).mean(0)
        return -100 * jnp.average(each, weights=kept)

    def fit(kept: np.ndarray) -> Viewing:
        return viewing_of(minimize(loss, START, (kept,), "BFGS", True, tol=0.01).x)

    folds = 1 - np.eye(len(examples))
    held_out = [correlations(scores[:, i], e, fit(folds[i])) for i, e in enumerate(examples)]
    print("On all:", *(f"{k} {v:.3g}" for k, v in fit(folds.max(0))._asdict().items()))
    print(f"Leave-one-out CC of {MODELS}:", np.mean(held_out, 0).round(4))


def fit_head(latitudes: str, examples: list[Example]) -> None:
    latitude, samples = np.loadtxt(latitudes, delimiter=",", skiprows=1).T

    def surprise(scale: float) -> float:
        mass = np.exp(-np.abs(latitude) / scale) * np.cos(np.radians(latitude))
        return -samples @ np.log(mass / mass.sum())

    print(f"Most likely scale of head latitude: {minimize_scalar(surprise, (5, 30)).x:.1f}°")
    scores = blended_scores(examples)
    for label, viewing in (VIEWING | {"head prior": VIEWING["head"]._replace(gain=0)}).items():
        table = [correlations(scores[:, i], e, viewing) for i, e in enumerate(examples)]
        print(f"  {label}: CC of {MODELS}", np.mean(table, 0).round(3))


if __name__ == "__main__":
    panoramas, latitudes, *heads = sys.argv[1:]
    fit_gaze(read_split(DataSettings(panoramas), "all").examples)
    head_sets = (read_split(DataSettings(root, sigma=3.34), "all").examples for root in heads)
    fit_head(latitudes, [example for examples in head_sets for example in examples])
