"""The fusion CNN beside the same network, with the same weights, in PyTorch."""

import numpy as np
import optax
from flax import nnx

from benchmarks import steps
from benchmarks.peers import running
from benchmarks.peers.fusion import fusion_cnn
from benchmarks.peers.losses import fusion_loss
from benchmarks.timing import print_machine, race
from jaxsal import losses
from jaxsal.hardware import compute_dtype, on_cpu
from jaxsal.models import FusionCNN
from jaxsal.nn.weights import get_weights


def compare(count: int, size: int) -> None:
    rng = np.random.default_rng(0)
    maps = rng.random((count, size, size, 5), "f")
    truth = rng.random((count, size, size), "f")
    networks = {"jaxsal": FusionCNN(dtype=compute_dtype(), rngs=nnx.Rngs(0))}
    if not on_cpu():
        networks["jaxsal, tiled in float32"] = FusionCNN(method="tiled", rngs=nnx.Rngs(0))
    weights, repeats = get_weights(networks["jaxsal"]), 1 if on_cpu() else 10

    jobs = {"PyTorch": running.inference(fusion_cnn(weights), maps)}
    jobs |= {name: steps.inference(network, maps) for name, network in networks.items()}
    race(f"Inference, {count} of {size} px", jobs, rounds=7, repeats=repeats)
    difference = np.abs(jobs["PyTorch"]().cpu().numpy() - np.asarray(jobs["jaxsal"]())).max()
    print(f"  largest difference {difference:.1e}")

    jobs = {"PyTorch": running.training(fusion_cnn(weights), fusion_loss, maps, truth)}
    for name, network in networks.items():
        jobs[name] = steps.training(network, losses.fusion_loss, maps, truth, optax.adam(1e-5))
    race(f"Training step, {count} of {size} px", jobs, rounds=3, repeats=repeats)


if __name__ == "__main__":
    print_machine("torch")
    for case in ((1, 512), (6, 100)) if on_cpu() else ((6, 512),):
        compare(*case)
