"""Peak memory at 500 and 5,000 images, on synthetic data in SALICON's layout.

python -m benchmarks.memory
"""

import os
import tempfile
from pathlib import Path

from benchmarks.timing import print_machine, whole_process
from tests.layouts import write_salicon

TRAINING = (
    "train --config msi_net:paper --stop-after 1 --config.model.input_size=16,16 "
    "--config.model.width=2 --config.model.trunk=random"
)

if __name__ == "__main__":
    print_machine()
    for count in (500, 5000):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["JAXSAL_CACHE"] = f"{scratch}/cache"
            root = write_salicon(Path(scratch, "salicon"), (120, 160), train=count, val=2)
            scoring = (
                "eval",
                "--predictions",
                root / "maps/train",
                "--split",
                "train",
                "--data",
                root,
            )
            for name, words in {
                "evaluation": (*scoring, "--out", scratch),
                "loading": (
                    *TRAINING.split(),
                    f"--config.data.root={root}",
                    "--workdir",
                    f"{scratch}/run",
                ),
            }.items():
                print(
                    "{} images, {}: {:.0f} s, {:.2f} GB".format(
                        count, name, *whole_process(*words)
                    ),
                    flush=True,
                )
