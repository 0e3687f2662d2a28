"""Training the readout over a trunk, on flat images or panoramas, anew or from a trained model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np
from jax import Array

from jaxsal import losses, sphere
from jaxsal.data.augmentation import augment_batch
from jaxsal.data.example import Arrays, Example
from jaxsal.data.prepared import Prepared
from jaxsal.errors import require
from jaxsal.inference.predictor import Predictor
from jaxsal.io.files import digest
from jaxsal.models.readout.model import SPHERE_SHAPE, ReadoutModel, ReadoutSettings, sphere_density
from jaxsal.models.readout.network import MAP_SHAPE
from jaxsal.nn.randomness import fold_keys
from jaxsal.nn.viewing import VIEWING
from jaxsal.nn.weights import get_weights, set_weights, weights_digest
from jaxsal.settings import ImageTrainSettings
from jaxsal.training.features import cached_features, feature_extractor
from jaxsal.training.task import Batch, Result, Run, Splits, Task
from jaxsal.usercode import source_of


@dataclass(frozen=True)
class ReadoutRun(Run):
    task: str = "readout"
    start: str = ""
    teacher: str = ""
    teacher_share: float = 0.5
    tuned_blocks: int = 0
    mirror: bool = False
    keep_statistics: bool = False
    model: ReadoutSettings = field(default_factory=ReadoutSettings)
    train: ImageTrainSettings = field(default_factory=ImageTrainSettings)

    def __post_init__(self) -> None:
        require(self.teacher_share <= 1, "teacher_share cannot be above 1")
        require(not (self.teacher and self.mirror), "with a teacher, use train.augment, not mirror")
        require(
            not (self.train.cache_frozen and (self.tuned_blocks or self.teacher)),
            "tuned_blocks and teacher need train.cache_frozen=False",
        )

    def make_task(self) -> Task:
        splits, train, model = Splits.read(self.data), self.train, self.build(ReadoutModel)
        start, teacher = (self.open(name, ReadoutModel) for name in (self.start, self.teacher))
        if start:
            set_weights(model, get_weights(start))
        else:
            model.trunk.load_pretrained()
        is_flat = splits.training[0].projection == "flat"
        require(
            is_flat or train.cache_frozen, "training on panoramas needs train.cache_frozen=True"
        )

        prepared = partial(self._features if train.cache_frozen else _pictures, model)
        training, validation = prepared(splits.training), prepared(splits.validation)
        if self.mirror:
            training += prepared(splits.training, mirror=True)
        if teacher:
            training = _distilled(model, splits.training, teacher, self.teacher_share)

        blocks = model.trunk.last_blocks(self.tuned_blocks) if self.tuned_blocks else []
        sources = [source for source in (start, teacher) if source]
        return Task(
            model,
            splits,
            self._flat_loss if is_flat else self._sphere_loss,
            (training, validation),
            trained=("readout.", *([f"trunk.{b}" for b in blocks] if is_flat else ["latitudes"])),
            learned_from=sources,
            checksum=digest(splits.checksum, *map(weights_digest, sources)),
            keeps_statistics=self.keep_statistics,
        )

    def _flat_loss(self, model: ReadoutModel, batch: Batch, keys: Array | None) -> Result:
        batch, keys = augment_batch(batch, fold_keys(keys, 0), self.train), fold_keys(keys, 1)
        if "image" in batch:
            _, densities = model.members(batch["image"], keys)
        else:
            _, densities = model.readout(cached_features(batch), keys)
        loss = jax.vmap(lambda own: self.objective(losses.density_loss, own, batch))(densities)
        return Result(loss.mean(0), densities.mean(0), batch["truth"])

    def _sphere_loss(self, model: ReadoutModel, batch: Batch, keys: Array | None) -> Result:
        views, areas = len(sphere.VIEWS), sphere.area_weights(SPHERE_SHAPE)
        features = [x.reshape(-1, *x.shape[2:]) for x in cached_features(batch)]
        scores, _ = model.readout(features, None if keys is None else keys.repeat(views))
        scores = scores.mean(0).reshape(-1, views, *scores.shape[2:])
        density = sphere_density(scores, model.latitudes[...], VIEWING["gaze"])
        loss = self.objective(losses.density_loss, density, batch, weights=areas)
        return Result(loss, density, batch["truth"])

    def _features(
        self, model: ReadoutModel, examples: Sequence[Example], mirror: bool = False
    ) -> Prepared:
        """The frozen trunk's maps of each picture, in its place."""
        extract, settings = feature_extractor(model.trunk), model.settings
        size = settings.input_size if examples[0].projection == "flat" else settings.view_size
        trunk = weights_digest(model.trunk), source_of(type(model.trunk)), str(self.dtype)
        return Prepared(
            examples, lambda e: extract(_picture(model, e, mirror)), "readout", size, trunk, mirror
        )


def _picture(model: ReadoutModel, example: Example, mirror: bool = False) -> Arrays:
    """A flat image or a panorama's views, and what is known of it."""
    if example.projection == "flat":
        return example.arrays(model.input_size, MAP_SHAPE, mirror=mirror)
    arrays = example.arrays(model.sphere_size, SPHERE_SHAPE, mirror=mirror)
    views = sphere.split_views(arrays["image"], model.settings.view_size)
    return arrays | {"image": np.asarray(views)}


def _pictures(model: ReadoutModel, examples: Sequence[Example], mirror: bool = False) -> Prepared:
    prepare = partial(_picture, model, mirror=mirror)
    return Prepared(examples, prepare, "pictures", model.input_size, mirror)


def _distilled(
    model: ReadoutModel, examples: Sequence[Example], teacher: ReadoutModel, share: float
) -> Prepared:
    """Pictures whose truth is in part the teacher's map, which is smoother than 15 people's."""
    predictor = Predictor(teacher)

    def prepare(example: Example) -> Arrays:
        arrays = _picture(model, example)
        (labelled,) = predictor.maps(example.pixels(teacher.input_size), "flat").values()
        human = arrays["truth"] / (arrays["truth"].sum() or 1)
        return arrays | {"truth": (1 - share) * human + share * labelled}

    recipe = "distilled", model.input_size, teacher.settings, weights_digest(teacher), share
    return Prepared(examples, prepare, *recipe)
