"""Training the readout over a trunk, on flat images or panoramas, anew or from a trained model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jaxsal import losses, sphere
from jaxsal.checkpoints import load_model
from jaxsal.checkpoints.trunks import load_trunk
from jaxsal.checkpoints.weights import get_weights, set_weights, weights_digest
from jaxsal.data.augmentation import augment_batch
from jaxsal.data.example import Example
from jaxsal.data.prepared import Arrays, Prepared
from jaxsal.errors import require
from jaxsal.hardware import compute_dtype
from jaxsal.image import to_float
from jaxsal.inference.readout import SPHERE_SHAPE, VIEWING, sphere_density
from jaxsal.io.files import digest
from jaxsal.models.assembled import ReadoutModel
from jaxsal.models.layers import fold_keys
from jaxsal.models.readout import MAP_SHAPE
from jaxsal.settings import ReadoutRun
from jaxsal.training.task import Batch, Result, Splits, Task


def readout_task(run: ReadoutRun) -> Task:
    splits, train = Splits.read(run.data, None), run.train
    model = ReadoutModel(run.model, dtype=compute_dtype(train.precision), rngs=nnx.Rngs(train.seed))
    if run.start:
        set_weights(model, get_weights(_load(run.start)))
    else:
        load_trunk(model.trunk)
    is_flat = splits.training[0].projection == "flat"
    require(is_flat or train.cache_frozen, "training on panoramas needs train.cache_frozen=True")

    prepared = partial(_features if train.cache_frozen else _pictures, model)
    training, validation = prepared(splits.training), prepared(splits.validation)
    if run.mirror:
        training += prepared(splits.training, mirror=True)
    teacher = _load(run.teacher) if run.teacher else None
    if teacher:
        training = _taught(model, splits.training, teacher, run.teacher_share)

    blocks = range(len(model.trunk.blocks))[::-1][: run.tuned_blocks]
    tuned = [f"trunk.blocks.{index}." for index in blocks] + ["trunk.top."] * bool(blocks)
    return Task(
        model,
        ("readout.", *tuned) if is_flat else ("readout.", "latitudes"),
        partial(_flat_loss, run) if is_flat else _sphere_loss,
        training,
        validation,
        digest(
            splits.fingerprint, *(weights_digest(m) for m in (run.start and model, teacher) if m)
        ),
        keeps_statistics=run.keep_statistics,
    )


def _load(source: str) -> ReadoutModel:
    model = load_model(source)
    require(
        isinstance(model, ReadoutModel), f"{source} is not a readout model, as lite and best are"
    )
    assert isinstance(model, ReadoutModel)
    return model


def _flat_loss(run: ReadoutRun, model: Any, batch: Batch, keys: Array | None) -> Result:
    batch = augment_batch(batch, fold_keys(keys, 0), run.train)
    taps = model.trunk(batch["image"]) if "image" in batch else _taps(batch)
    _, densities = model.readout.each(taps, fold_keys(keys, 1))
    loss = losses.density_loss(densities, batch["truth"])
    return Result(loss.mean(0), densities.mean(0), batch["truth"])


def _sphere_loss(model: Any, batch: Batch, keys: Array | None) -> Result:
    views, truth = len(sphere.VIEWS), batch["truth"]
    taps = [tap.reshape(-1, *tap.shape[2:]) for tap in _taps(batch)]
    scores, _ = model.readout.each(taps, None if keys is None else keys.repeat(views))
    scores = scores.mean(0).reshape(-1, views, *scores.shape[2:])
    density = sphere_density(scores, model.latitudes[...], VIEWING["gaze"])
    loss = losses.density_loss(density, truth, weights=sphere.area_weights(SPHERE_SHAPE))
    return Result(loss, density, truth)


def _taps(batch: Any) -> list[Array]:
    return [batch[name].astype(jnp.float32) for name in sorted(batch) if name.startswith("tap")]


def _picture(model: ReadoutModel, example: Example, mirror: bool = False) -> Arrays:
    """A flat image or a panorama's views, and the truth."""
    size, is_flat = model.settings.view_size, example.projection == "flat"
    image = example.pixels(model.settings.input_size if is_flat else (2 * size, 4 * size))
    truth = example.truth(MAP_SHAPE if is_flat else SPHERE_SHAPE)
    if mirror:
        image, truth = image[:, ::-1], truth[:, ::-1]
    return {
        "image": image if is_flat else np.asarray(sphere.split_views(image, size)),
        "truth": truth,
    }


def _pictures(model: ReadoutModel, examples: Sequence[Example], mirror: bool = False) -> Prepared:
    prepare = partial(_picture, model, mirror=mirror)
    return Prepared(examples, prepare, "pictures", model.settings.input_size, mirror)


def _features(model: ReadoutModel, examples: Sequence[Example], mirror: bool = False) -> Prepared:
    """The frozen trunk's maps of each picture, in its place."""
    extract = _compiled(model.trunk, lambda trunk, images: trunk(to_float(images)))

    def prepare(example: Example) -> Arrays:
        image, truth = _picture(model, example, mirror).values()
        taps = extract(image.reshape(-1, *image.shape[-3:]))
        taps = [np.asarray(t, np.float16).reshape(image.shape[:-3] + t.shape[1:]) for t in taps]
        return {f"tap{index}": tap for index, tap in enumerate(taps)} | {"truth": truth}

    settings = model.settings
    size = settings.input_size if examples[0].projection == "flat" else settings.view_size
    recipe = "readout", size, weights_digest(model.trunk), *["mirrored"] * mirror
    return Prepared(examples, prepare, *recipe)


def _taught(
    model: ReadoutModel, examples: Sequence[Example], teacher: ReadoutModel, share: float
) -> Prepared:
    """Pictures whose truth is in part the teacher's map, which is smoother than 15 people's."""
    features = _features(teacher, examples)
    places = {example: index for index, example in enumerate(examples)}
    predict = _compiled(teacher.readout, lambda readout, x: readout([t[None] for t in _taps(x)])[1])

    def prepare(example: Example) -> Arrays:
        image, truth = _picture(model, example).values()
        taught = np.asarray(predict(features[places[example]]))[0]
        return {"image": image, "truth": (1 - share) * truth / (truth.sum() or 1) + share * taught}

    recipe = "taught", model.settings.input_size, weights_digest(teacher), share
    return Prepared(examples, prepare, *recipe)


def _compiled(module: nnx.Module, function: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    graph, weights = nnx.split(module)
    return partial(jax.jit(lambda weights, x: function(nnx.merge(graph, weights), x)), weights)
