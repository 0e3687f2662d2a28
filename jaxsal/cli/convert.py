"""`jaxsal convert`."""

from argparse import Namespace
from pathlib import Path

from jaxsal.checkpoints.mds_vitnet import from_state_dicts, read_state_dict
from jaxsal.checkpoints.store import save_step, saved_steps, step_folder
from jaxsal.checkpoints.vgg import read_msi_net, read_salgan
from jaxsal.errors import require
from jaxsal.models.assembled import Model


def run(arguments: Namespace) -> None:
    require(not saved_steps(arguments.out), f"{arguments.out} holds a checkpoint already")
    for path in arguments.files:
        require(path.is_file(), f"no such file: {path}")
    save_step(step_folder(arguments.out, 0), _read(arguments.kind, arguments.files), {})
    print(f"Wrote {arguments.out}")


def _read(kind: str, files: list[Path]) -> Model:
    if kind == "mds-vitnet":
        require(
            len(files) == 2, "mds-vitnet takes two files: ViT_multidecoder.pth and CNNMerge.pth"
        )
        # The network's file has far more tensors than CNN-Merge's, so either order will do.
        merge, network = sorted(map(read_state_dict, files), key=len)
        return from_state_dicts(network, merge)
    require(len(files) == 1, f"{kind} takes one file" + ", the generator's" * (kind == "salgan"))
    return read_salgan(files[0]) if kind == "salgan" else read_msi_net(files[0])
