"""Fit a readout's constants for the sphere, and score them by cross-validation over scenes.

python -m benchmarks.sphere MODEL GAZE HEAD

The last two are folders of data sets. Head directions are blurred by 6°.
"""

import sys
from dataclasses import asdict

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

from jaxsal import metrics, sphere
from jaxsal.choices import Target
from jaxsal.data.splits import read_split
from jaxsal.evaluation import Judge
from jaxsal.image import resize_map
from jaxsal.inference.opening import open_predictor
from jaxsal.io.resizing import fit_map
from jaxsal.models.readout.panoramas import anchored, joined, rotated_back
from jaxsal.nn.viewing import Viewing
from jaxsal.settings import DataSettings

FOLDS, COARSE = 4, (64, 128)
# The logarithms of the gain, blur, scale, power and floor, and tens of degrees north.
START = {"gaze": [*np.log([0.5, 4, 30, 2, 0.5]), 0], "head": [*np.log([0.5, 10, 15, 1.3, 0.05]), 0]}


def scores_of(name: str, pixels: np.ndarray) -> np.ndarray:
    predictor = open_predictor(name)
    model, (panorama, turn) = predictor.model, anchored(pixels[None])
    scores = model.picture_scores(model.pictures(panorama), predictor.run)
    return np.asarray(rotated_back(joined(scores, model.settings.band), turn))[0]


def fit(name: str, root: str, target: Target) -> None:
    examples = read_split(DataSettings(root, sigma=6), "all").examples
    size = open_predictor(name).model.sphere_size
    scores = np.array([scores_of(name, example.pixels(size)) for example in examples])
    coarse, truths = resize_map(scores, COARSE), np.array([e.truth(COARSE) for e in examples])

    def viewing_of(numbers: np.ndarray) -> Viewing:
        # Heads keep to the horizon; a fitted centre scored worse.
        return Viewing(*jnp.exp(numbers[:5]), 10 * numbers[5] * (target == "gaze"))

    @jax.jit
    @jax.value_and_grad
    def loss(numbers: np.ndarray, kept: np.ndarray) -> jax.Array:
        maps = viewing_of(numbers).density(coarse)
        each = metrics.cc(maps, truths, weights=sphere.area_weights(COARSE))
        drift = jnp.sum((numbers - np.array(START[target])) ** 2)
        return -100 * jnp.average(each, weights=kept) + 0.1 * drift

    def fitted(kept: np.ndarray) -> Viewing:
        found = minimize(loss, START[target], (1.0 * kept,), "BFGS", True, tol=0.02).x
        return Viewing(**{k: round(float(v), 2) for k, v in asdict(viewing_of(found)).items()})

    folds = np.arange(len(examples)) % FOLDS
    fits, rows = [fitted(folds != fold) for fold in range(FOLDS)], []
    for example, own, fold in zip(examples, scores, folds, strict=True):
        judge = Judge(example.truth(), projection="sphere")
        maps = (np.asarray(fits[fold].density(x)) for x in (own, 0 * own))
        rows.append([judge(fit_map(values, judge.shape, "sphere"))["cc"] for values in maps])
    print(
        target, len(examples), "scenes: CC {:.3f}, the prior alone {:.3f}".format(*np.mean(rows, 0))
    )
    print("  without the val splits:", fitted(np.array(["val/" not in e.name for e in examples])))


if __name__ == "__main__":
    model, gaze, head = sys.argv[1:]
    fit(model, gaze, "gaze")
    fit(model, head, "head")
