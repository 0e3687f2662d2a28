"""A small synthetic study, laid out as Tobii Pro Lab exports one. No person looked at anything.

python examples/synthetic_export.py export

It writes scenes of the built-in sample in `export/images/`, and `export/gaze.tsv`. The simulated
observers look at the vivid discs, and at the bottom of each image, as if waiting for a caption.
"""

import csv
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np

import jaxsal

IMAGES, OBSERVERS, FIXATIONS = 15, 6, 8
SCALE, LEFT = 1080 / 192, 240  # A 256×192 image, fitted to a 1920×1080 screen.
HEADER = (
    *("Recording timestamp", "Participant name", "Presented Stimulus name", "Eye movement type"),
    *("Gaze event duration", "Eye movement type index", "Fixation point X", "Fixation point Y"),
)


def write_export(folder: Path) -> dict[str, np.ndarray]:
    """Returns each image's fixations, in its own pixels."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rng, points = np.random.default_rng(5), {}
    y, x = np.ogrid[:192, :256]
    for number, scene in enumerate(jaxsal.data.read_split("", "train").examples[:IMAGES]):
        iio.imwrite(folder / f"images/scene{number}.png", scene.pixels())
        target = scene.truth() / scene.truth().max()
        target = target + 0.5 * np.exp(-0.5 * (((x - 128) / 30) ** 2 + ((y - 172) / 8) ** 2))
        drawn = rng.choice(target.size, OBSERVERS * FIXATIONS, p=(target / target.sum()).ravel())
        points[f"scene{number}"] = np.column_stack(np.divmod(drawn, 256)[::-1]) + 0.5

    with (folder / "gaze.tsv").open("w", newline="", encoding="utf-8") as file:
        write = csv.writer(file, delimiter="\t").writerow
        write(HEADER)
        for observer in range(OBSERVERS):
            shown = [("Eyetracker Calibration", (960, 540))] + [
                (name, np.rint(point * SCALE + (LEFT, 0)).astype(int))
                for name, each in points.items()
                for point in each[observer::OBSERVERS]
            ]
            for index, (name, point) in enumerate(shown):
                start, who = 250_000 * index, f"P{observer + 1}"
                for sample in range(4):
                    write([start + 50_000 * sample, who, name, "Fixation", 200, index + 1, *point])
                write([start + 200_000, who, name, "Saccade", 50, index + 1, "", ""])
    return points


if __name__ == "__main__":
    write_export(Path(sys.argv[1]))
