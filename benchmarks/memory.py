"""Peak memory at 500 and 5,000 images, on synthetic data in SALICON's layout.

python -m benchmarks.memory
"""

import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import print_machine, whole_process
from tests.layouts import write_salicon

COMMANDS = {
    "evaluation": "eval --predictions salicon/maps/train --split train --data salicon",
    "loading": "train --config msi_net:paper --config.data.root=salicon --stop-after 1 "
    "--config.model.input_size=16,16 --config.model.width=2 --config.model.trunk=random",
}
# Appended to each JPEG, which readers ignore, so that it is as large as a photograph's.
PADDING = np.random.default_rng(0).bytes(150_000)

if __name__ == "__main__":
    print_machine()
    for count in (500, 5000):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["JAXSAL_CACHE"] = f"{scratch}/cache"
            root = write_salicon(Path(scratch, "salicon"), (120, 160), train=count, val=2)
            for path in root.glob("images/*/*.jpg"):
                path.write_bytes(path.read_bytes() + PADDING)
            for name, command in COMMANDS.items():
                _, memory = whole_process(*command.split(), folder=scratch)
                print(f"{count} images, {name}: {memory:.2f} GB", flush=True)
