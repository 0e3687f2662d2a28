"""MDS-ViTNet with CNN-Merge at 288×384, beside PyTorch with explicit and with fused attention.

`python -m benchmarks.mds [inference] [training] [memory]`; all three unless some are named.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import imageio.v3 as iio
import jax.numpy as jnp
import numpy as np
import optax
import torch
from flax import nnx

from benchmarks import steps
from benchmarks.peers import mds as peer
from benchmarks.peers import running
from benchmarks.peers.losses import mds_loss
from benchmarks.timing import print_machine, race
from jaxsal import losses
from jaxsal.checkpoints import load_model
from jaxsal.checkpoints.store import save_step
from jaxsal.hardware import on_cpu
from jaxsal.models.mds.convert import from_state_dicts

_PEERS = {"PyTorch, explicit attention": False, "PyTorch, fused attention": True}
_PEAK = "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def networks(fused: bool) -> torch.nn.Sequential:
    torch.manual_seed(0)
    return torch.nn.Sequential(peer.MDSViTNet(fused=fused), peer.cnn_merge())


def inference(checkpoint: Path) -> None:
    model, rng = load_model(checkpoint), np.random.default_rng(0)
    for count in (1,) if on_cpu() else (1, 16):
        images = rng.random((count, 288, 384, 3), "f")
        jobs = {name: running.inference(networks(fused), images) for name, fused in _PEERS.items()}
        jobs["jaxsal"] = steps.inference(nnx.Sequential(model.network, model.merge), images)
        race(f"Inference, batch {count}", jobs, rounds=3, repeats=1 if on_cpu() else 5)
        theirs, _, ours = (job() for job in jobs.values())
        print(f"  largest difference {np.abs(theirs.cpu().numpy() - np.asarray(ours)).max():.1e}")


def training(checkpoint: Path) -> None:
    count, rng = 1 if on_cpu() else 4, np.random.default_rng(0)
    batch = rng.random((count, 288, 384, 3), "f"), rng.random((count, 288, 384), "f")
    jobs = {n: running.training(networks(f)[0], mds_loss, *batch) for n, f in _PEERS.items()}
    jobs["jaxsal"] = steps.training(
        load_model(checkpoint).network,
        lambda maps, truth: losses.mds_loss(jnp.moveaxis(maps, -1, 0), truth).sum(0),
        *batch,
        optax.adam(1e-5),
    )
    race(f"First-stage training step, batch {count}", jobs, rounds=1, repeats=1 if on_cpu() else 15)


def memory(checkpoint: Path) -> None:
    """The most that a fresh process holds to load the model and predict one image (Linux)."""
    image = checkpoint.with_name("image.png")
    iio.imwrite(image, np.random.default_rng(0).integers(0, 256, (288, 384, 3), np.uint8))
    programs = {
        name: "import numpy, torch; from benchmarks.peers import mds, running; running.inference("
        f"torch.nn.Sequential(mds.MDSViTNet(fused={fused}), mds.cnn_merge()), "
        "numpy.ones((1, 288, 384, 3), 'f'))()"
        for name, fused in _PEERS.items()
    }
    programs["jaxsal"] = "import jaxsal, sys; jaxsal.predict(sys.argv[1], model=sys.argv[2])"
    print("Peak resident memory")
    for name, program in programs.items():
        kilobytes = subprocess.check_output(
            [sys.executable, "-c", program + _PEAK, image, checkpoint]
        )
        print(f"  {name:32}{int(kilobytes) * 1024 / 1e9:10.2f} GB")


if __name__ == "__main__":
    print_machine("torch")
    parts = {"inference": inference, "training": training, "memory": memory}
    with tempfile.TemporaryDirectory() as folder:
        states = ({k: v.numpy() for k, v in n.state_dict().items()} for n in networks(False))
        save_step(Path(folder) / "model", from_state_dicts(*states), {})
        for part in sys.argv[1:] or parts:
            parts[part](Path(folder) / "model")
