"""Training MDS-ViTNet: the decoders and trunk first, then CNN-Merge on their frozen maps."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jaxsal.checkpoints import load_imagenet_trunk, load_model
from jaxsal.checkpoints.weights import weights_digest
from jaxsal.data.augmentation import augment_batch
from jaxsal.data.example import Example
from jaxsal.data.prepared import Arrays, Prepared
from jaxsal.errors import require
from jaxsal.hardware import compute_dtype
from jaxsal.image import resize, to_float
from jaxsal.io.files import digest
from jaxsal.io.pictures import unit_peak
from jaxsal.losses import mds_loss
from jaxsal.models import CNNMerge
from jaxsal.models.assembled import MDSModel
from jaxsal.models.layers import fold_keys
from jaxsal.settings import ImageTrainSettings, MDSRun, MergeRun
from jaxsal.training.task import Batch, Loss, Result, Splits, Task

_TAPS = [f"x{number}" for number in range(1, 7)]


def mds_task(run: MDSRun) -> Task:
    settings, splits = run.model, Splits.read(run.data, "flat")
    model = MDSModel(
        settings, dtype=compute_dtype(run.train.precision), rngs=nnx.Rngs(run.train.seed)
    )
    if settings.trunk != "random":
        load_imagenet_trunk(model.network.trunk, settings.trunk)

    def features(trunk: Any, images: Array) -> Batch:
        return {name: x.astype(jnp.float16) for name, x in zip(_TAPS, trunk(images), strict=True)}

    def loss(model: MDSModel, batch: Batch, keys: Array | None) -> Result:
        batch = augment_batch(batch, fold_keys(keys, 0), run.train)
        if run.train.cache_frozen:
            taps = [batch[name] for name in _TAPS]
        else:
            trunk_keys = None if settings.freeze_trunk else fold_keys(keys, 1)
            taps = model.network.trunk(batch["image"], trunk_keys)
        maps = jnp.moveaxis(model.network.decode(taps, fold_keys(keys, 2)), -1, 0)
        return Result(mds_loss(maps, batch["truth"]).sum(0), maps.mean(0), batch["truth"])

    trained = (
        ("network.decoder", "network.feature_norms") if settings.freeze_trunk else ("network.",)
    )
    return _task(model, trained, loss, splits, run.train, model.network.trunk, features)


def merge_task(run: MergeRun) -> Task:
    dtype = compute_dtype(run.train.precision)
    model = load_model(Path(run.stage1), dtype=dtype)
    require(isinstance(model, MDSModel), f"{run.stage1} is not a run of configs/mds.py")
    assert isinstance(model, MDSModel)
    merge = CNNMerge(widths=run.model.widths, dtype=dtype, rngs=nnx.Rngs(run.train.seed))
    model.merge, model.merge_settings = nnx.data(merge), run.model

    def features(network: Any, images: Array) -> Batch:
        return {"maps": network(images)}

    def loss(model: Any, batch: Batch, keys: Array | None) -> Result:
        batch = augment_batch(batch, keys, run.train)
        merged = model.merge(batch["maps"] if "maps" in batch else model.network(batch["image"]))
        return Result(mds_loss(merged, batch["truth"]), merged, batch["truth"])

    splits = Splits.read(run.data, "flat")
    return _task(model, ("merge.",), loss, splits, run.train, model.network, features)


def _task(
    model: MDSModel,
    trained: tuple[str, ...],
    loss: Loss,
    splits: Splits,
    train: ImageTrainSettings,
    start: nnx.Module,
    features: Callable[[Any, Array], Batch],
) -> Task:
    """With `cache_frozen`, an example holds `features(start, image)` in place of its image."""
    size, antialias = model.settings.input_size, model.settings.antialias
    graph, weights = nnx.split(start)
    extract = jax.jit(lambda weights, image: features(nnx.merge(graph, weights), to_float(image)))

    def prepare(example: Example) -> Arrays:
        image = example.pixels(size if antialias else None)
        if not antialias:
            image = np.rint(resize(image, size, antialias=False)).astype(np.uint8)
        arrays = extract(weights, image[None]) if train.cache_frozen else {"image": image[None]}
        truth = unit_peak(example.truth(size)).astype(np.float16)
        return {name: np.asarray(array)[0] for name, array in arrays.items()} | {"truth": truth}

    identity = weights_digest(start)
    heads = model.merge and model.settings.encoder_heads  # They shape the maps but no weight.
    frozen = train.cache_frozen and (identity, heads, train.precision)
    training, validation = (Prepared(s, prepare, "mds", size, antialias, frozen) for s in splits)
    # A random trunk's bits can differ between devices; its seed is in the config.
    known = None if not model.merge and model.settings.trunk == "random" else identity
    return Task(model, trained, loss, training, validation, digest(splits.fingerprint, known))
