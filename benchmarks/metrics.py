"""The metrics beside pysaliency's.

python -m benchmarks.metrics                 Speed, on 500 synthetic maps of 480×640.
python -m benchmarks.metrics DATA SIGMA      Agreement, with `lite` on a set of images of one size.

uv makes pysaliency's environment, unless PYSALIENCY_PYTHON names the interpreter of one.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import jaxsal
from benchmarks.timing import print_machine, record, seconds
from jaxsal.data.example import Example
from jaxsal.data.splits import read_split
from jaxsal.evaluation import Judge
from jaxsal.evaluation.baselines import prior
from jaxsal.metrics import fixation_counts
from jaxsal.settings import DataSettings
from jaxsal.threads import in_threads

PEER = Path(__file__).parent / "peers" / "pysaliency_scores.py"


def synthetic(count: int) -> tuple[list[Example], list[np.ndarray]]:
    """150 fixations an image, as in OSIE, and a prediction from others near them."""
    rng, examples, predictions = np.random.default_rng(0), [], []
    for _ in range(count):
        centres = rng.uniform((60, 60), (580, 420), (6, 2))
        points = (centres[rng.integers(6, size=(2, 150))] + rng.normal(0, 25, (2, 150, 2))).clip(
            0, (639, 479)
        )
        truth, guess = (Example("", "flat", Path(), (480, 640), None, p, 19.0) for p in points)
        examples.append(truth)
        predictions.append(guess.truth() + 0.1 * prior((480, 640), "flat"))
    return examples, predictions


def compare(examples: list[Example], predictions: list[np.ndarray], folder: Path) -> None:
    shape, truths = examples[0].shape, [example.truth() for example in examples]
    baseline = prior(shape, "flat")
    points = np.vstack([np.insert(e.fixations, 0, i, axis=1) for i, e in enumerate(examples)])
    for name, array in {
        "predictions": predictions,
        "truths": truths,
        "baseline": baseline,
        "points": points,
    }.items():
        np.save(folder / name, array)
    python = os.environ.get("PYSALIENCY_PYTHON")
    subprocess.run([*([python] if python else ["uv", "run", "--script"]), PEER, folder], check=True)
    peer, rows = json.loads((folder / "pysaliency.json").read_text()), []

    def score_all() -> None:
        everyone = fixation_counts(points[:, 1:], shape)

        def one(index: int) -> dict[str, float]:
            own = examples[index].counts(shape)
            return Judge(truths[index], own, others=everyone - own, baseline=baseline)(
                predictions[index]
            )

        rows[:] = in_threads(one, range(len(examples)))

    first, again = seconds(score_all), seconds(score_all)
    times = {"pysaliency": sum(peer["seconds"].values()), "jaxsal": again}
    record(
        f"All metrics of {len(examples)} maps of {shape[0]}×{shape[1]}", times, {"jaxsal": first}
    )
    for name, expected in peer["values"].items():
        gap = np.abs(np.subtract([row[name] for row in rows], expected)).max()
        print(f"  {name:18} differs by {gap:.1e}; pysaliency took {peer['seconds'][name]:.1f} s")


if __name__ == "__main__":
    print_machine()
    if len(sys.argv) > 1:
        examples = read_split(DataSettings(sys.argv[1], float(sys.argv[2])), "val").examples
        predictions = [jaxsal.predict(example.image) for example in examples]
    else:
        examples, predictions = synthetic(500)
    with tempfile.TemporaryDirectory() as scratch:
        compare(examples, predictions, Path(scratch))
