"""ONNX files beside JAX: `python -m benchmarks.exported PHOTO PANORAMA`."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import jaxsal
from benchmarks.timing import print_machine, race, whole_process
from jaxsal.io.images import read_image

if __name__ == "__main__":
    print_machine("onnxruntime")
    photo, panorama = map(read_image, map(Path, sys.argv[1:]), [(480, 640), (1024, 2048)])
    options = onnxruntime.SessionOptions()
    # Or its idle threads would spin while JAX has its turn.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for model, projection in (("lite", "flat"), ("best", "flat"), ("lite", "sphere")):
        pixels = photo if projection == "flat" else panorama
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            whole_process("export", model, "--projection", projection, "--out", path)
            session = onnxruntime.InferenceSession(path, options)
        jobs = {
            "ONNX Runtime": partial(session.run, None, {"images": pixels[None] / np.float32(255)}),
            "JAX": partial(jaxsal.predict, pixels, model=model, projection=projection),
        }
        race(f"{model}, {projection}", jobs, rounds=5, repeats=3)
        print(f"  CC {np.corrcoef(*(np.ravel(job()) for job in jobs.values()))[0, 1]:.5f}")
