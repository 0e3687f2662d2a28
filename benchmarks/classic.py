"""The classic models on the 30 faces of a panorama: `python -m benchmarks.classic PANORAMA`.

BMS takes longer on photographs than on plain scenes, so this wants a real one.
"""

import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import print_machine, race
from jaxsal import classic, image, sphere
from jaxsal.io.images import read_image

if __name__ == "__main__":
    print_machine()
    faces = sphere.turned_cubes(image.to_float(read_image(Path(sys.argv[1]))), 512)
    for model in (classic.gbvs, classic.bms, classic.uhm):
        jobs = {"30 faces": partial(model, faces), "one face": partial(model, faces[0, 0])}
        race(f"{model.__name__} at 512 px", jobs, rounds=5)
