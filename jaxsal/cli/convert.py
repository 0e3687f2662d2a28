"""`jaxsal convert`."""

from argparse import Namespace

from jaxsal.checkpoints.mds_vitnet import from_state_dicts, read_state_dict
from jaxsal.checkpoints.store import save_step, saved_steps, step_folder
from jaxsal.errors import require


def run(arguments: Namespace) -> None:
    require(not saved_steps(arguments.out), f"{arguments.out} holds a checkpoint already")
    # The network's file has far more tensors than CNN-Merge's, so either order will do.
    merge, network = sorted(map(read_state_dict, arguments.files), key=len)
    save_step(step_folder(arguments.out, 0), from_state_dicts(network, merge), {})
    print(f"Wrote {arguments.out}")
