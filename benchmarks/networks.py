"""The shipped networks on batches, beside PyTorch. Random weights stand in for downloads."""

from functools import partial

import jax
import numpy as np
import torch
import transformers
from flax import nnx

from benchmarks import steps
from benchmarks.peers import running
from benchmarks.peers.readout import lite
from benchmarks.timing import print_machine, race
from jaxsal.checkpoints import load_model
from jaxsal.hardware import compute_dtype
from jaxsal.inference.predictor import Predictor
from jaxsal.trunks.dinov2 import DINOv2

if __name__ == "__main__":
    print_machine("torch", "timm", "transformers")
    ours, trunk = Predictor(load_model("lite")), DINOv2(dtype=compute_dtype(), rngs=nnx.Rngs(0))
    with torch.device(running.DEVICE):
        theirs = running.lowered(lite(ours.model, is_random=True))
        small = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
        their_trunk = running.lowered(transformers.Dinov2Model(small).eval())
    for count in (1, 32):
        for title, size, peer, job in (
            ("lite", (288, 384), theirs, lambda x: partial(ours.run, ours.model.forward, x)),
            ("best's trunk", (336, 448), their_trunk, partial(steps.inference, trunk)),
        ):
            images = np.random.default_rng(0).random((count, *size, 3), "f")
            tensor = torch.tensor(images, device=running.DEVICE).permute(0, 3, 1, 2)
            jobs = {"PyTorch": partial(peer, tensor), "jaxsal": job(jax.device_put(images))}
            race(f"{title}, batch {count}", jobs, rounds=3, repeats=7)
