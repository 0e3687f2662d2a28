"""The sphere pipelines over `lite`: `python -m benchmarks.pipelines PANORAMAS [FUSION_RUN...]`.

Each panorama is scored as it is and at three other turns, since a cube's map depends on where
its faces happen to fall.
"""

import sys
from collections import defaultdict

import numpy as np

from jaxsal.data.splits import read_split
from jaxsal.evaluation import Judge
from jaxsal.inference.opening import open_predictor
from jaxsal.io.resizing import fit_map
from jaxsal.io.tables import markdown
from jaxsal.settings import DataSettings

TURNS = np.arange(4) / 16


def turned(pixels: np.ndarray, turn: float) -> np.ndarray:
    return np.roll(pixels, round(turn * pixels.shape[1]), axis=1)


if __name__ == "__main__":
    examples = read_split(DataSettings(sys.argv[1]), "all").examples
    results = defaultdict(list)
    for model in ("lite", "fusion", *sys.argv[2:]):
        predictor = open_predictor(model)
        for example in examples:
            judge = Judge(example.truth(), projection="sphere")
            pixels = example.pixels(predictor.model.sphere_size)
            for turn in TURNS:
                maps = predictor.maps(turned(pixels, turn), "sphere", baselines=model == "fusion")
                for output, values in maps.items():
                    scores = judge(fit_map(turned(values, -turn), judge.shape, "sphere"))
                    results[f"{model}: {output}"].append((scores["cc"], scores["kld"]))
    rows = [["", "CC", "KLD", "CC, unturned"]]
    for name, pairs in results.items():
        means = *np.mean(pairs, 0), np.mean(pairs[:: len(TURNS)], 0)[0]
        rows.append([name, *(f"{mean:.3f}" for mean in means)])
    print(markdown(rows))
