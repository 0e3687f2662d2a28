"""Training the readout over a trunk, on flat images or panoramas, anew or from a trained model."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsal import losses, sphere
from jaxsal.data.augmentation import augment_batch
from jaxsal.data.example import Example
from jaxsal.data.leaks import fingerprints_of
from jaxsal.data.prepared import Prepared
from jaxsal.errors import require
from jaxsal.io.files import digest
from jaxsal.models.readout.model import SPHERE_SHAPE, ReadoutModel, ReadoutSettings, sphere_density
from jaxsal.models.readout.network import Framing
from jaxsal.models.readout.preparation import Preparation
from jaxsal.models.readout.teaching import unlabelled_examples
from jaxsal.nn.family import edition
from jaxsal.nn.randomness import fold_keys
from jaxsal.nn.viewing import VIEWING
from jaxsal.nn.weights import get_weights, set_weights, weights_digest
from jaxsal.settings import ImageTrainSettings
from jaxsal.training.features import cached_features, feature_extractor
from jaxsal.training.task import Batch, Result, Run, Splits, Task

_MEASURED = 128  # Examples whose features give the means and variances.


@dataclass(frozen=True)
class ReadoutRun(Run):
    task: str = "readout"
    start: str = ""
    teacher: str = ""
    teacher_share: float = 0.5
    unlabelled: str = ""
    tuned_blocks: int = 0
    mirror: bool = False
    unmirrored: tuple[str, ...] = ()
    repeats: dict[str, int] = field(default_factory=dict)
    outliers: tuple[str, ...] = ()
    keep_statistics: bool = False
    model: ReadoutSettings = field(default_factory=ReadoutSettings)
    train: ImageTrainSettings = field(default_factory=ImageTrainSettings)

    def __post_init__(self) -> None:
        require(self.teacher_share <= 1, "teacher_share cannot be above 1")
        require(self.teacher or not self.unlabelled, "unlabelled images need a teacher")
        require(set(self.outliers) <= set(self.model.sets), "outliers must be among model.sets")
        require(
            not (self.train.cache_frozen and self.tuned_blocks),
            "tuned_blocks needs train.cache_frozen=False",
        )

    def completed(self, suffix: str) -> Self:
        return replace(self, start=edition(self.start), teacher=edition(self.teacher))

    def make_task(self) -> Task:
        splits, model = Splits.read(self.data), self.build(ReadoutModel)
        start, teacher = (self.open(name, ReadoutModel) for name in (self.start, self.teacher))
        if start:
            _start_from(model, start)
        else:
            model.trunk.load_pretrained()
        is_flat = splits.training[0].projection == "flat"
        require(
            is_flat or (self.train.cache_frozen and not teacher),
            "training on panoramas needs train.cache_frozen=True, and takes no teacher",
        )
        if self.unlabelled:
            extra = unlabelled_examples(Path(self.unlabelled), splits.validation)
            print(f"{len(extra)} more images, for the teacher to label.")
            known = splits.fingerprints + fingerprints_of(extra)
            splits = Splits(splits.training + extra, splits.validation, known)

        examples = [e for e in splits.training for _ in range(self._repeats(e))]
        plain = Preparation(model, self.dtype, self.train.cache_frozen, self.unmirrored)
        taught = replace(plain, teacher=teacher, teacher_share=self.teacher_share)
        training = taught(examples)
        if self.mirror:
            training += taught(examples, mirror=True)
        blocks = model.trunk.last_blocks(self.tuned_blocks) if self.tuned_blocks else []
        sources = [source for source in (start, teacher) if source]
        is_unmeasured = self.keep_statistics and not start
        return Task(
            model,
            splits,
            self._flat_loss if is_flat else self._sphere_loss,
            (training, plain(splits.validation)),
            trained=("readout.", *([f"trunk.{b}" for b in blocks] if is_flat else ["latitudes"])),
            learned_from=sources,
            checksum=digest(splits.checksum, *map(weights_digest, sources)),
            initialise=partial(_measure_features, model, training) if is_unmeasured else None,
            keeps_statistics=self.keep_statistics,
        )

    def _flat_loss(self, model: ReadoutModel, batch: Batch, keys: Array | None) -> Result:
        batch = augment_batch(batch, fold_keys(keys, 0), self.train)
        # Half the time an example's set is hidden, so that the model learns to do without it.
        is_known = np.isin(self.model.sets, self.outliers)
        if (coins := fold_keys(keys, 2)) is not None:
            is_known |= jax.vmap(jax.random.bernoulli)(coins)[:, None]
        features = model.trunk(batch["image"]) if "image" in batch else cached_features(batch)
        shape = batch["truth"].shape[1], batch["truth"].shape[2]
        framing = Framing(shape, batch["sets"] * is_known, batch["along"] > 0)
        densities = jax.nn.softmax(model.readout(features, fold_keys(keys, 1), framing)[1], (2, 3))
        loss = jax.vmap(lambda own: self.objective(losses.density_loss, own, batch))(densities)
        return Result(loss.mean(0), densities.mean(0), batch["truth"])

    def _sphere_loss(self, model: ReadoutModel, batch: Batch, keys: Array | None) -> Result:
        views, areas = len(sphere.VIEWS), sphere.area_weights(SPHERE_SHAPE)
        features = [x.reshape(-1, *x.shape[2:]) for x in cached_features(batch)]
        scores, _ = model.readout(features, None if keys is None else keys.repeat(views), Framing())
        scores = scores.mean(0).reshape(-1, views, *scores.shape[2:])
        density = sphere_density(scores, model.latitudes[...], VIEWING["gaze"])
        loss = self.objective(losses.density_loss, density, batch, weights=areas)
        return Result(loss, density, batch["truth"])

    def _repeats(self, example: Example) -> int:
        return next((n for name, n in self.repeats.items() if fnmatch(example.name, name)), 1)


def _start_from(model: ReadoutModel, start: ReadoutModel) -> None:
    """The two may know different data sets."""
    own, given = get_weights(model), get_weights(start)
    shared = {name: x for name, x in given.items() if name in own or ".sets." not in name}
    set_weights(model, {name: x for name, x in own.items() if ".sets." in name} | shared)


def _measure_features(model: ReadoutModel, source: Prepared) -> None:
    """Batches of one shape are unlike each other, so their own statistics would mislead."""
    extract = feature_extractor(model.trunk)

    def moments(index: int) -> list[Array]:
        arrays = source[index]
        features = cached_features(extract(arrays) if "image" in arrays else arrays)
        rows = (np.reshape(x, (-1, x.shape[-1])) for x in features)
        return [jnp.array([x.mean(0), (x * x).mean(0)]) for x in rows]

    chosen = range(0, len(source), -(-len(source) // _MEASURED))
    for index, each in enumerate(zip(*map(moments, chosen), strict=True)):
        mean, square = np.mean(each, 0)
        for member in model.readout.members:
            member.norms[index].mean[...] = jnp.asarray(mean)
            member.norms[index].var[...] = jnp.asarray(square - mean * mean).clip(1e-4)
