"""`lite` and `best`: `python -m benchmarks.shipped PHOTO PANORAMA`."""

import sys
from functools import partial
from pathlib import Path

import jax
import numpy as np
import torch

import jaxsal
from benchmarks.peers.readout import lite
from benchmarks.timing import print_machine, race
from jaxsal.checkpoints import load_model
from jaxsal.image import to_float
from jaxsal.inference.predictor import Predictor
from jaxsal.io.images import read_image

if __name__ == "__main__":
    print_machine("torch", "timm")
    photo, panorama = map(Path, sys.argv[1:])
    model = load_model("lite")
    model.trunk.load_pretrained()  # The weights that both sides can load; the work is the same.
    ours, theirs = Predictor(model), lite(model)
    image = jax.device_put(to_float(read_image(photo, model.settings.input_size)[None]))
    tensor = torch.tensor(np.array(image)).permute(0, 3, 1, 2)
    jobs = {
        "PyTorch, CPU": partial(theirs, tensor),
        "jaxsal": lambda: ours.run(model.forward, image),
    }
    race("lite's network at 288×384", jobs, rounds=8, repeats=5)
    expected, actual = (np.asarray(job()) for job in jobs.values())
    print(
        f"  largest difference: {np.abs(expected - actual).max() / expected.max():.1e} of the peak"
    )
    sources = {
        "a photograph's file": photo,
        "a 2048×1024 array": read_image(panorama, (1024, 2048)),
    }
    for name in ("lite", "best"):
        for kind, source in sources.items():
            jobs = {m: partial(jaxsal.predict, source, model=m) for m in (f"{name}-0.2", name)}
            race(f"predict on {kind}", jobs, rounds=15 if name == "lite" else 3)
