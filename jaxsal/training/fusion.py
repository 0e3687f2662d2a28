"""Training the fusion CNN. An example is a panorama: six faces."""

import numpy as np
from einops import rearrange
from flax import nnx
from jax import Array

from jaxsal import losses, sphere
from jaxsal.checkpoints import load_model
from jaxsal.checkpoints.weights import weights_digest
from jaxsal.data.example import Example
from jaxsal.data.prepared import Arrays, Prepared
from jaxsal.hardware import compute_dtype
from jaxsal.inference.named import get_predictor, is_checkpoint
from jaxsal.inference.panoramic import base_maps
from jaxsal.io.files import digest
from jaxsal.io.pictures import unit_peak
from jaxsal.models.assembled import FusionModel
from jaxsal.settings import FusionRun
from jaxsal.training.task import Batch, Result, Splits, Task


def fusion_task(run: FusionRun) -> Task:
    settings = run.model
    base = base_maps(get_predictor(settings.base, "flat"), settings)
    splits, dtype = Splits.read(run.data, "sphere"), compute_dtype(run.train.precision)
    # A base that is a checkpoint is copied in, so that the run needs nothing else.
    carried = load_model(settings.base) if is_checkpoint(settings.base) else None
    model = FusionModel(settings, base=carried, dtype=dtype, rngs=nnx.Rngs(run.train.seed))
    shape = model.equator_bias.shape[0], model.equator_bias.shape[1]

    def faces(example: Example) -> np.ndarray:
        return base.maps(example.pixels(base.input_shape))["faces"]

    def prepare(example: Example) -> Arrays:
        # BCE needs a target in [0, 1], and one scale must serve all six faces.
        truth = unit_peak(example.truth(shape))
        cube = sphere.erp_to_cube(truth[..., None], settings.face_size)[..., 0]
        return {"maps": faces(example), "truth": np.asarray(cube), "whole": truth}

    # A function or a folder can change under its name, so the base is known by what it answers.
    answer = faces(splits.training[0]).tobytes()
    recipe = "fusion", digest(answer), settings.view_size, settings.face_size, settings.scale
    training, validation = (Prepared(examples, prepare, *recipe) for examples in splits)
    biases = (sphere.equator_bias(training[i]["whole"][None]) for i in range(len(training)))
    model.equator_bias[...] = sum(biases) / len(training)
    known = digest(splits.fingerprint, weights_digest(carried)) if carried else splits.fingerprint
    return Task(model, ("cnn.",), _loss, training, validation, known)


def _loss(model: FusionModel, batch: Batch, _keys: Array | None) -> Result:
    stacks = sphere.stack_cubes(batch["maps"], model.settings.stacking)
    truth = batch["truth"]
    faces = model.cnn(rearrange(stacks, "n f h w c -> (n f) h w c")).reshape(truth.shape)
    strips = (sphere.cube_to_layout(cube[..., None], "dice")[..., 0] for cube in (faces, truth))
    return Result(losses.fusion_loss(faces, truth).mean(-1), *strips)
