"""How often the alignment check errs: `python -m benchmarks.alignment DATA_SET...`.

It draws small studies from each set's validation images, and reads each rightly and upside down.
"""

import sys

import numpy as np

from jaxsal.data import DataSettings, read_split
from jaxsal.evaluation import alignment

_DRAWS, _MOST = 1000, 40

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for root in sys.argv[1:]:
        examples = read_split(DataSettings(root, usual_sigma=True), "val").examples[:_MOST]
        if len(examples) < 8:
            examples = read_split(DataSettings(root, usual_sigma=True), "all").examples
        maps = [alignment._standard_map(example) for example in examples]
        readings = [alignment._moved(), *alignment._other_readings(examples[0].projection).values()]
        fits = np.array([alignment.fits(maps, list(map(read, examples))) for read in readings])
        wrong = fits[4 if examples[0].projection == "sphere" else 1]
        for count in (n for n in (1, 2, 4, 8, 16) if n <= len(examples)):
            stops = np.zeros(2)
            for _ in range(_DRAWS):
                chosen = rng.choice(len(examples), count, replace=False)
                for index, present in enumerate((fits[0], wrong)):
                    gains = (fits - present)[:, chosen][:, :, chosen]
                    stops[index] += alignment.is_clear(max(gains, key=np.trace)) / _DRAWS
            print(
                f"{root}, {count} images: {stops[0]:.1%} of right, {stops[1]:.1%} of flipped stop"
            )
