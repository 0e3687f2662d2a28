"""Fit and score the sphere pipeline's constants, leave-one-out.

python -m benchmarks.sphere PANORAMAS HEAD_LATITUDES.csv HEAD_MAPS HEAD_LOGS

The first, third and fourth are folder data sets. The table has the columns latitude and samples.
"""

import dataclasses
import itertools
import sys

import numpy as np
from scipy.optimize import minimize_scalar

from jaxsal import sphere
from jaxsal.checkpoints import load_model
from jaxsal.data.example import Example, fit_map
from jaxsal.data.splits import read_split
from jaxsal.evaluation import Judge
from jaxsal.inference.readout import SPHERE_SHAPE, VIEWING, Viewing, readout_predictor
from jaxsal.settings import DataSettings

VIEW_SIZES = {"lite": (224, 320, 384), "best": (224, 280)}
GAZE = [
    Viewing(gain, blur, *prior)
    for gain in (0.35, 0.5, 0.7)
    for blur in (2, 3, 4)
    for prior in ((35, 1, 0), (50, 1, 0), (25, 2, 0.4), (25, 2, 0.6), (25, 2, 0.9), (35, 2, 0.6))
]


def correlations(name: str, size: int, examples: list[Example], grid: list[Viewing]) -> np.ndarray:
    """[viewing, panorama]: CC by area, at each truth's own size."""
    model = load_model(name)
    model.settings = dataclasses.replace(model.settings, view_size=size)
    predictor, table = readout_predictor(model, name), []
    for example in examples:
        views = sphere.split_views(example.pixels((2 * size, 4 * size)), size)
        scores = sphere.blend_views(predictor.scores(predictor.weights, views), SPHERE_SHAPE)
        judge = Judge(example.truth(), projection="sphere")
        drawn = {
            (gain, blur): sphere.blur(np.exp(gain * scores)[..., None], blur)[..., 0]
            for gain, blur in {viewing[:2] for viewing in grid}
        }
        maps = (np.asarray(drawn[viewing[:2]] * viewing.prior(SPHERE_SHAPE)) for viewing in grid)
        table.append([judge(fit_map(values, judge.shape, "sphere"))["cc"] for values in maps])
    return np.transpose(table)


def fit_gaze(examples: list[Example]) -> None:
    """Both models share a `Viewing`, and each has its own view size."""
    tables = {
        name: np.stack([correlations(name, size, examples, GAZE) for size in sizes])
        for name, sizes in VIEW_SIZES.items()
    }

    def choose(kept: np.ndarray) -> tuple[int, dict[str, int]]:
        means = {name: table[..., kept].mean(-1) for name, table in tables.items()}
        viewing = int(np.argmax(sum(mean.max(0) for mean in means.values())))
        return viewing, {name: int(mean[:, viewing].argmax()) for name, mean in means.items()}

    everyone = np.arange(len(examples))
    viewing, sizes = choose(everyone)
    folds = [choose(np.delete(everyone, index)) for index in everyone]
    print(f"On all {len(examples)}: {GAZE[viewing]}")
    for name, table in tables.items():
        held_out = [table[size[name], chosen, i] for i, (chosen, size) in enumerate(folds)]
        print(
            f"  {name}: views of {VIEW_SIZES[name][sizes[name]]} px, CC "
            f"{table[sizes[name], viewing].mean():.3f}; leave-one-out {np.mean(held_out):.3f}"
        )


def fit_head(latitudes: str, examples: list[Example]) -> None:
    latitude, samples = np.loadtxt(latitudes, delimiter=",", skiprows=1).T

    def surprise(scale: float) -> float:
        mass = np.exp(-np.abs(latitude) / scale) * np.cos(np.radians(latitude))
        return -samples @ np.log(mass / mass.sum())

    print(f"Most likely scale of head latitude: {minimize_scalar(surprise, (5, 30)).x:.1f}°")
    grid = [*VIEWING.values(), VIEWING["head"]._replace(gain=0)]
    for name in VIEW_SIZES:
        table = correlations(name, load_model(name).settings.view_size, examples, grid)
        for label, row in zip([*VIEWING, "head prior alone"], table, strict=True):
            print(f"  {name}, {label}: CC {row.mean():.3f}", row.round(2))


if __name__ == "__main__":
    panoramas, latitudes, *heads = sys.argv[1:]
    fit_gaze(read_split(DataSettings(panoramas), "all").examples)
    head_sets = (read_split(DataSettings(root, sigma=3.34), "all").examples for root in heads)
    fit_head(latitudes, list(itertools.chain(*head_sets)))
