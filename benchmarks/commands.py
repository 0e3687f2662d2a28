"""Whole commands, with empty caches and again: `python -m benchmarks.commands PHOTO PANORAMA`."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import print_machine, record, whole_process
from jaxsal.io.images import read_image
from jaxsal.io.pictures import write_picture

FILES = 500

if __name__ == "__main__":
    print_machine()
    photo, panorama = (str(Path(name).resolve()) for name in sys.argv[1:])
    commands = [
        ("--help",),
        ("predict", photo, "--out", "out"),
        ("predict", panorama, "--out", "out"),
        ("predict", photo, "--model", "best", "--out", "out"),
        ("predict", photo, "--model", "gbvs", "--out", "out"),
        ("predict", panorama, "--model", "fusion", "--out", "out"),
        ("views", panorama, "--out", "out"),
        ("tiles", panorama, "--out", "out"),
        ("eval", "--model", "lite"),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for number, words in enumerate(commands):
            os.environ["JAXSAL_CACHE"] = f"{folder}/cache{number}"
            (first, _), (again, memory) = (whole_process(*words, folder=folder) for _ in range(2))
            title = " ".join(
                {photo: "PHOTO", panorama: "PANORAMA"}.get(word, word) for word in words
            )
            name = f"whole process, {memory:.2f} GB"
            record(f"jaxsal {title.removesuffix(' --out out')}", {name: again}, {name: first})

        Path(folder, "photos").mkdir()
        for number in range(FILES):
            pixels = np.roll(read_image(Path(photo), (480, 640)), number, 1)
            write_picture(Path(folder, f"photos/{number}.jpg"), pixels)
        one, _ = min(
            whole_process("predict", "photos/0.jpg", "--out", n, folder=folder) for n in "ab"
        )
        whole, _ = whole_process("predict", "photos", "--out", "maps", folder=folder)
        record(f"jaxsal predict on {FILES} JPEGs of 640×480", {"whole process": whole})
        print(f"  {(FILES - 1) / (whole - one):.0f} a second after start-up")
