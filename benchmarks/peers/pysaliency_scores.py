# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["pysaliency==0.2.22", "setuptools<80", "numpy<2.4", "torch"]
# ///
"""pysaliency's scores of the maps in a folder. It needs an environment of its own."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pysaliency


class Saved(pysaliency.SaliencyMapModel):
    """Each stimulus is filled with the index of its map."""

    def __init__(self, maps: np.ndarray):
        super().__init__(caching=False)
        self.maps = maps

    def saliency_map(self, stimulus: object) -> np.ndarray:
        return self.maps[getattr(stimulus, "stimulus_data", stimulus)[0, 0]].astype(float)

    _saliency_map = saliency_map


def scores(folder: Path, count: int) -> tuple[dict[str, list[float]], dict[str, float]]:
    """Each metric for the first `count` images, and the seconds that it took."""
    predictions, truths = (
        np.load(folder / f"{name}.npy")[:count] for name in ("predictions", "truths")
    )
    baseline = np.load(folder / "baseline.npy").astype(float)
    points = np.load(folder / "points.npy")
    image, x, y = points[points[:, 0] < count].astype(int).T
    stimuli = pysaliency.Stimuli([np.full(baseline.shape, i, np.uint16) for i in range(count)])
    fixations = pysaliency.Fixations.create_without_history(x, y, image)
    model, gold = Saved(predictions), Saved(truths)

    def by_image(values: np.ndarray) -> list[float]:
        return [values[image == i].mean() for i in range(count)]

    def gain(i: int) -> float:
        densities = (m / m.sum(dtype=float) for m in (predictions[i], baseline))
        own, base = (np.log2(density[y[image == i], x[image == i]]) for density in densities)
        return (own - base).mean()

    jobs = {
        "cc": lambda: model.CCs(stimuli, gold),
        "kld": lambda: model.image_based_kl_divergences(
            stimuli,
            gold,
            minimum_value=0,
            log_regularization=2.2204e-16,
            quotient_regularization=2.2204e-16,
        ),
        "sim": lambda: model.SIMs(stimuli, gold),
        "nss": lambda: by_image(model.NSSs(stimuli, fixations)),
        "auc": lambda: model.AUC_per_image(stimuli, fixations, nonfixations="uniform"),
        "auc_judd": lambda: model.AUC_per_image(
            stimuli, fixations, nonfixations="unfixated", thresholds="fixations"
        ),
        "shuffled_auc": lambda: model.AUC_per_image(stimuli, fixations, nonfixations="shuffled"),
        "information_gain": lambda: [gain(i) for i in range(count)],
    }
    values, seconds = {}, {}
    for name, job in jobs.items():
        start = time.perf_counter()
        values[name] = [float(value) for value in job()]
        seconds[name] = time.perf_counter() - start
    return values, seconds


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    scores(folder, 2)  # So that Numba has compiled.
    values, seconds = scores(folder, len(np.load(folder / "truths.npy", "r")))
    (folder / "pysaliency.json").write_text(json.dumps({"values": values, "seconds": seconds}))
