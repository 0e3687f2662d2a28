"""MSI-Net's and SalGAN's forward passes beside PyTorch: `python -m benchmarks.vgg`."""

from functools import partial

import jax
import numpy as np
import torch
from flax import nnx

from benchmarks.peers import running, vgg
from benchmarks.timing import print_machine, race
from jaxsal.hardware import compute_dtype, on_cpu
from jaxsal.models import MSINet, SalGAN

if __name__ == "__main__":
    print_machine("torch")
    device = running.DEVICE
    for name, kind, sizes in (
        ("msi_net", MSINet, [(240, 320), (360, 360)]),
        ("salgan", SalGAN, [(192, 256), (384, 384)]),
    ):
        graph, weights = nnx.split(kind(dtype=compute_dtype(), rngs=nnx.Rngs(0)))
        ours = jax.jit(lambda weights, x, graph=graph: nnx.merge(graph, weights)(x))
        arrays = [x.to(device) for x in vgg.seeded_arrays(name)]
        last = [
            x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x for x in arrays
        ]
        theirs = running.lowered(getattr(vgg, name))
        for size in sizes[: None if on_cpu() else 1]:
            image = np.random.default_rng(0).random((1, *size, 3), np.float32)
            tensor = torch.tensor(image, device=device).permute(0, 3, 1, 2)
            jobs = {
                "PyTorch, channels-last": partial(theirs, last, tensor),
                "PyTorch, channels-first": partial(theirs, arrays, tensor.contiguous()),
                "jaxsal": partial(ours, weights, jax.device_put(image)),
            }
            race(f"{name} at {size[0]}×{size[1]}", jobs, rounds=3, repeats=5)
