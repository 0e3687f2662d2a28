"""`jaxsal export`."""

from argparse import Namespace

from jaxsal.checkpoints import load_model
from jaxsal.checkpoints.compact import write_compact


def run(arguments: Namespace) -> None:
    write_compact(load_model(arguments.run), arguments.out)
    print(f"Wrote {arguments.out} ({arguments.out.stat().st_size / 1e6:.1f} MB)")
