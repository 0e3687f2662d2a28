"""Training MDS-ViTNet: the decoders and trunk first, then CNN-Merge on their frozen maps."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jaxsal.checkpoints.loading import trained_on
from jaxsal.checkpoints.store import saved_steps
from jaxsal.data.augmentation import augment_batch
from jaxsal.data.example import Arrays, Example
from jaxsal.data.prepared import Prepared
from jaxsal.errors import require
from jaxsal.image import resize
from jaxsal.io.files import digest
from jaxsal.io.pictures import unit_peak
from jaxsal.losses import mds_loss
from jaxsal.models.mds.merge import CNNMerge
from jaxsal.models.mds.model import MDSModel, MDSSettings, MergeSettings
from jaxsal.nn.randomness import fold_keys
from jaxsal.nn.weights import weights_digest
from jaxsal.settings import ImageTrainSettings
from jaxsal.training.features import cached_features, feature_extractor
from jaxsal.training.task import Batch, Result, Run, Splits, Task
from jaxsal.trunks.swin import load_imagenet_trunk


@dataclass(frozen=True)
class MDSRun(Run):
    published = "configs/mds.py:paper --config.data.root=DIR"
    task: str = "mds"
    model: MDSSettings = field(default_factory=MDSSettings)
    train: ImageTrainSettings = field(default_factory=ImageTrainSettings)

    def __post_init__(self) -> None:
        require(
            self.model.freeze_trunk or not self.train.cache_frozen,
            "train.cache_frozen needs model.freeze_trunk=True",
        )

    def make_task(self) -> Task:
        splits, model = Splits.read(self.data, "flat"), self.build(MDSModel)
        trunk, is_random = model.network.trunk, self.model.trunk == "random"
        if not is_random:
            load_imagenet_trunk(trunk, self.model.trunk)
        decoders = "network.decoder", "network.feature_norms"
        return Task(
            model,
            splits,
            self._loss,
            _prepared(self, model, splits, trunk, np.float16),
            trained=decoders if self.model.freeze_trunk else ("network.",),
            # A random trunk's bits can differ between devices; its seed is in the config.
            checksum=digest(splits.checksum, None if is_random else weights_digest(trunk)),
        )

    def _loss(self, model: MDSModel, batch: Batch, keys: Array | None) -> Result:
        batch = augment_batch(batch, fold_keys(keys, 0), self.train)
        if self.train.cache_frozen:
            features = cached_features(batch)
        else:
            trunk_keys = None if self.model.freeze_trunk else fold_keys(keys, 1)
            features = model.network.trunk(batch["image"], trunk_keys)
        maps = jnp.moveaxis(model.network.decode(features, fold_keys(keys, 2)), -1, 0)
        loss = jax.vmap(lambda own: self.objective(mds_loss, own, batch))(maps)
        return Result(loss.sum(0), maps.mean(0), batch["truth"])


@dataclass(frozen=True)
class MergeRun(Run):
    published = "configs/merge.py:paper"
    task: str = "merge"
    stage1: str = ""
    model: MergeSettings = field(default_factory=MergeSettings)
    train: ImageTrainSettings = field(default_factory=ImageTrainSettings)

    def completed(self, suffix: str) -> Self:
        """Name the first stage in full, and take from it the data settings that are left empty."""
        stage1 = Path(self.stage1 or f"runs/mds{suffix}")
        require(
            saved_steps(stage1) or (stage1 / "about.json").exists() or stage1.is_file(),
            f"no first-stage run in {stage1}: train configs/mds.py first, "
            "or name a run with --config.stage1=DIR",
        )
        given = {k: v for k, v in dataclasses.asdict(self.data).items() if v and v != "auto"}
        data = dataclasses.replace(trained_on(stage1), **given)
        return dataclasses.replace(self, stage1=str(stage1.resolve()), data=data)

    def make_task(self) -> Task:
        model, splits = self.open(self.stage1, MDSModel, self.dtype), Splits.read(self.data, "flat")
        merge = CNNMerge(widths=self.model.widths, dtype=self.dtype, rngs=nnx.Rngs(self.train.seed))
        model.merge, model.merge_settings = nnx.data(merge), self.model
        return Task(
            model,
            splits,
            self._loss,
            _prepared(self, model, splits, model.network, np.float32),
            trained=("merge.",),
            checksum=digest(splits.checksum, weights_digest(model.network)),
        )

    def _loss(self, model: Any, batch: Batch, keys: Array | None) -> Result:
        batch = augment_batch(batch, keys, self.train)
        if self.train.cache_frozen:
            merged = model.merge(*cached_features(batch))
        else:
            merged = model.forward(batch["image"])
        return Result(self.objective(mds_loss, merged, batch), merged, batch["truth"])


def _prepared(
    run: MDSRun | MergeRun, model: MDSModel, splits: Splits, frozen: nnx.Module, kept: type
) -> tuple[Prepared, Prepared]:
    """With `cache_frozen`, an example holds what `frozen` makes of its image, as type `kept`."""
    settings, extract = model.settings, feature_extractor(frozen, kept)

    def prepare(example: Example) -> Arrays:
        arrays = example.arrays(model.input_size, settings.input_size)
        arrays["truth"] = unit_peak(arrays["truth"]).astype(np.float16)
        if not settings.antialias:
            image = resize(arrays["image"], settings.input_size, antialias=False)
            arrays["image"] = np.rint(image).astype(np.uint8)
        return extract(arrays) if run.train.cache_frozen else arrays

    heads = model.merge and settings.encoder_heads  # They shape the maps but no weight.
    source = run.train.cache_frozen and (weights_digest(frozen), heads, str(run.dtype))
    recipe = "mds", settings.input_size, settings.antialias, source
    return splits.prepared(prepare, *recipe)
