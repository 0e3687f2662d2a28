"""Training the fusion CNN. An example is a panorama: six faces."""

import numpy as np
from einops import rearrange
from flax import nnx
from jax import Array

from jaxsal import losses, sphere
from jaxsal.data.example import Example
from jaxsal.data.prepared import Arrays, Prepared
from jaxsal.inference.flat import named_predictor
from jaxsal.inference.panoramic import base_maps
from jaxsal.io.pictures import unit_peak
from jaxsal.models.assembled import FusionModel
from jaxsal.models.hardware import compute_dtype
from jaxsal.settings import FusionRun
from jaxsal.training.task import Batch, Result, Splits, Task


def fusion_task(run: FusionRun) -> Task:
    settings, splits = run.model, Splits.read(run.data, "sphere")
    dtype = compute_dtype(run.train.precision)
    model = FusionModel(settings, dtype=dtype, rngs=nnx.Rngs(run.train.seed))
    base = base_maps(named_predictor(settings.base), settings)
    height, width = model.equator_bias.shape

    def prepare(example: Example) -> Arrays:
        # BCE needs a target in [0, 1], and one scale must serve all six faces.
        truth = unit_peak(example.truth((height, width)))
        faces = sphere.erp_to_cube(truth[..., None], settings.face_size)[..., 0]
        return {"maps": base.maps(example.image)["faces"], "truth": np.asarray(faces)}

    recipe = "fusion", settings.base, settings.view_size, settings.face_size, settings.scale
    training, validation = (Prepared(examples, prepare, *recipe) for examples in splits)
    biases = (sphere.equator_bias(e.truth((height, width))[None]) for e in splits.training)
    model.equator_bias[...] = sum(biases) / len(splits.training)
    return Task(model, ("cnn.",), _loss, training, validation, splits.fingerprint)


def _loss(model: FusionModel, batch: Batch, _keys: Array | None) -> Result:
    stacks, truth = sphere.stack_cubes(batch["maps"], model.settings.stacking), batch["truth"]
    faces = model.cnn(rearrange(stacks, "n f h w c -> (n f) h w c")).reshape(truth.shape)
    strips = (sphere.cube_to_layout(cube[..., None], "dice")[..., 0] for cube in (faces, truth))
    return Result(losses.fusion_loss(faces, truth).mean(-1), *strips)
