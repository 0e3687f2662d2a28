"""`jaxsal uhm-bases`."""

from argparse import Namespace

import numpy as np

from jaxsal.cli.inputs import input_files
from jaxsal.errors import require
from jaxsal.io.files import atomic
from jaxsal.io.images import IMAGE_SUFFIXES
from jaxsal.training.uhm import learn_bases


def run(arguments: Namespace) -> None:
    require(not arguments.out.exists(), f"{arguments.out} exists already")
    first, second = learn_bases(input_files(arguments.inputs, IMAGE_SUFFIXES))
    with atomic(arguments.out) as scratch, scratch.open("wb") as file:
        np.savez(file, first=np.asarray(first, np.float32), second=np.asarray(second, np.float32))
    print(f"Wrote {arguments.out}")
