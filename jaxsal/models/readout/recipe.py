"""Training the readout over a trunk, on flat images or panoramas, anew or from a trained model."""

import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import partial, reduce
from operator import iadd
from pathlib import Path
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxsal import losses, sphere
from jaxsal.choices import Target
from jaxsal.data.augmentation import augment_batch
from jaxsal.data.example import Example
from jaxsal.data.leaks import fingerprints_of
from jaxsal.data.prepared import Prepared
from jaxsal.errors import require
from jaxsal.inference.predictor import Predictor
from jaxsal.io.files import digest
from jaxsal.models.readout.model import ReadoutModel, ReadoutSettings
from jaxsal.models.readout.network import Framing
from jaxsal.models.readout.panoramas import SPHERE_SHAPE, anchored, rotated_back
from jaxsal.models.readout.preparation import Preparation
from jaxsal.models.readout.teaching import Guide, Teacher, unlabelled_examples
from jaxsal.nn.family import edition
from jaxsal.nn.randomness import fold_keys
from jaxsal.nn.weights import get_weights, set_weights, weights_digest
from jaxsal.settings import ImageTrainSettings, require_positive
from jaxsal.training.features import cached_features, feature_extractor
from jaxsal.training.task import Batch, Result, Run, Splits, Task

_MEASURED = 128  # Examples whose features give the means and variances.
_JUDGED = 10  # Panoramas that tell the target.
_HINT_WEIGHT = 3.0
_OPTIONAL = re.compile(r"\.sets\.|^hints\.|^panorama\.")


@dataclass(frozen=True)
class ReadoutRun(Run):
    task: str = "readout"
    start: str = ""
    teacher: str = ""
    teacher_share: float = 0.5
    unlabelled: str = ""
    guide: str = ""
    tuned_blocks: int = 0
    mirror: bool = False
    rotations: int = 1
    unmirrored: tuple[str, ...] = ()
    repeats: dict[str, int] = field(default_factory=dict)
    outliers: tuple[str, ...] = ()
    keep_statistics: bool = False
    model: ReadoutSettings = field(default_factory=ReadoutSettings)
    train: ImageTrainSettings = field(default_factory=ImageTrainSettings)

    def __post_init__(self) -> None:
        require_positive(self, "rotations")
        require(not (self.guide and self.mirror), "a guide takes train.augment, and not mirror")
        require(self.teacher_share <= 1, "teacher_share cannot be above 1")
        require(self.teacher or not self.unlabelled, "unlabelled images need a teacher")
        require(set(self.outliers) <= set(self.model.sets), "outliers must be among model.sets")
        require(
            not (self.train.cache_frozen and self.tuned_blocks),
            "tuned_blocks needs train.cache_frozen=False",
        )

    def completed(self, suffix: str) -> Self:
        return replace(
            self,
            start=edition(self.start),
            teacher=edition(self.teacher),
            guide=edition(self.guide),
        )

    def make_task(self) -> Task:
        splits = Splits.read(self.data)
        projection = splits.training[0].projection
        is_flat, copies = projection == "flat", range(max(self.rotations, 1 + self.mirror))
        require(is_flat or self.train.cache_frozen, "panoramas need train.cache_frozen=True")
        require(not is_flat or self.rotations == 1, "only panoramas can have rotations")
        require(is_flat or not self.guide, "panoramas take no guide")
        start, teacher, guide = (
            self.open(name, ReadoutModel) for name in (self.start, self.teacher, self.guide)
        )
        model = self._first_model(start, splits)
        if self.unlabelled:
            held_out = splits.validation + splits.tests
            extra = unlabelled_examples(Path(self.unlabelled), projection, held_out)
            print(f"{len(extra)} more images, for the teacher to label.")
            known = splits.fingerprints + fingerprints_of(extra)
            splits = splits._replace(training=splits.training + extra, fingerprints=known)

        examples = [e for e in splits.training for _ in range(self._repeats(e))]
        plain = Preparation(model, self.dtype, self.train.cache_frozen, self.unmirrored)
        taught = replace(
            plain,
            teacher=teacher and Teacher(teacher),
            teacher_share=self.teacher_share,
            guide=guide and Guide(guide, self.model.hints),
        )
        training = reduce(iadd, (taught(examples, copy) for copy in copies))
        blocks = model.trunk.last_blocks(self.tuned_blocks) if self.tuned_blocks else []
        trained = ["panorama." if model.panorama else "readout.", "hints."]
        trained += [f"trunk.{b}" for b in blocks] if is_flat else ["latitudes"] * (not teacher)
        sources = [source for source in (start, teacher, guide) if source]
        is_unmeasured = self.keep_statistics and not start
        return Task(
            model,
            splits,
            self._flat_loss if is_flat else self._sphere_loss,
            (training, plain(splits.validation)),
            trained=tuple(trained),
            learned_from=sources,
            checksum=digest(splits.checksum, *map(weights_digest, sources)),
            initialise=partial(_measure_features, model, training) if is_unmeasured else None,
            keeps_statistics=self.keep_statistics,
            keeps_start=bool(start and not teacher),
        )

    def _first_model(self, start: ReadoutModel | None, splits: Splits) -> ReadoutModel:
        """What flat images teach reaches the sphere through views, so such a run has no band."""
        settings, is_flat = self.model, splits.training[0].projection == "flat"
        if is_flat:
            settings = replace(settings, band=(0, 0))
        elif not self.teacher and (settings.target == "any" or self.data.target != "auto"):
            settings = replace(settings, target=splits.target or self._likelier(start, splits))
        model = replace(self, model=settings).build(ReadoutModel)
        if start:
            _start_from(model, start)
        else:
            model.trunk.load_pretrained()
        return model

    def _likelier(self, start: ReadoutModel | None, splits: Splits) -> Target:
        """Where nothing says what was recorded, the target whose maps fit the truth better."""
        if self.data.target != "auto" or not (start and start.takes_target):
            return "head" if self.data.target == "head" else "gaze"
        run, areas = Predictor(start).run, sphere.area_weights(SPHERE_SHAPE)
        totals: dict[Target, float] = {"gaze": 0, "head": 0}
        for example in splits.training[:_JUDGED]:
            panorama, turn = anchored(example.pixels(start.sphere_size)[None])
            scores, truth = (
                start.picture_scores(start.pictures(panorama), run),
                example.truth(SPHERE_SHAPE),
            )
            for target in totals:
                density = rotated_back(start.sphere_density(scores, target), turn)[0]
                totals[target] += float(losses.density_loss(density, truth, weights=areas))
        target = min(totals, key=totals.__getitem__)
        print(
            f"These maps are most like those of the target {target}; data.target can say otherwise."
        )
        return target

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
        if model.hints and "hints" in batch:
            hints, standardised = batch["hints"], model.readout.members[0].standardised(features)
            guess = model.hints(standardised, (hints.shape[1], hints.shape[2]))
            loss += _HINT_WEIGHT * optax.cosine_distance(guess, hints, epsilon=1e-6).mean((1, 2))
        return Result(loss.mean(0), densities.mean(0), batch["truth"])

    def _sphere_loss(self, model: ReadoutModel, batch: Batch, keys: Array | None) -> Result:
        features, areas = cached_features(batch), sphere.area_weights(SPHERE_SHAPE)
        count, pictures = features[0].shape[:2]
        scores, _ = (model.panorama or model.readout)(
            [x.reshape(-1, *x.shape[2:]) for x in features],
            None if keys is None else keys.repeat(pictures),
            Framing(),
        )
        scores = scores.mean(0).reshape(count, pictures, *scores.shape[2:])
        density = model.sphere_density(scores, "gaze")
        loss = self.objective(losses.density_loss, density, batch, weights=areas)
        return Result(loss, density, batch["truth"])

    def _repeats(self, example: Example) -> int:
        return next((n for name, n in self.repeats.items() if fnmatch(example.name, name)), 1)


def _start_from(model: ReadoutModel, start: ReadoutModel) -> None:
    """Either may have parts that the other lacks. A new band's readout starts as the flat one."""
    own, given = get_weights(model), dict(get_weights(start))
    if not start.panorama:
        flat = (name for name in list(given) if name.startswith("readout."))
        given |= {name.replace("readout.", "panorama.", 1): given[name] for name in flat}
    shared = {name: x for name, x in given.items() if name in own or not _OPTIONAL.search(name)}
    set_weights(model, {name: x for name, x in own.items() if _OPTIONAL.search(name)} | shared)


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
        for member in (model.panorama or model.readout).members:
            member.norms[index].mean[...] = jnp.asarray(mean)
            member.norms[index].var[...] = jnp.asarray(square - mean * mean).clip(1e-4)
