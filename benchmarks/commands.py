"""Whole commands, with empty caches and again: `python -m benchmarks.commands PHOTO PANORAMA`."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import print_machine, seconds

if __name__ == "__main__":
    print_machine()
    photo, panorama = (str(Path(name).resolve()) for name in sys.argv[1:])
    commands = [
        ("train", "--config", "configs/fusion.py"),
        ("eval", "--ckpt", "runs/fusion"),
        ("predict", panorama, "--model", "runs/fusion", "--out", "out"),
        ("predict", photo, "--model", "gbvs", "--out", "out"),
        ("predict", photo, "--out", "out"),
        ("predict", panorama, "--out", "out"),
    ]
    jaxsal = Path(sys.executable).with_name("jaxsal")
    with tempfile.TemporaryDirectory() as folder:
        for number, words in enumerate(commands):
            environment = os.environ | {"JAXSAL_CACHE": f"{folder}/cache{number}"}
            run = partial(subprocess.check_call, [jaxsal, *words], cwd=folder, env=environment)
            times = [seconds(run) for _ in range(1 if words[0] == "train" else 2)]
            print(" then ".join(f"{time:.1f} s" for time in times), *words, flush=True)
