"""A run's settings, and the task that they make for the loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal import losses
from jaxsal.checkpoints.loading import load_model
from jaxsal.choices import Projection, Target
from jaxsal.data.clips import Clip
from jaxsal.data.composed import composed_spheres
from jaxsal.data.example import Arrays, Example
from jaxsal.data.leaks import fingerprints_of, without_copies
from jaxsal.data.prepared import Prepared
from jaxsal.data.records import recorded_examples
from jaxsal.data.splits import find_sets, read_split
from jaxsal.errors import require
from jaxsal.evaluation.alignment import require_aligned
from jaxsal.hardware import compute_dtype
from jaxsal.io.files import digest
from jaxsal.nn.model import Model
from jaxsal.settings import DataSettings, TrainSettings
from jaxsal.usercode import Function, find_function, wanted_by

Batch = dict[str, Array]


class Result(NamedTuple):
    """What a task's loss gives.

    Attributes:
        loss: one value for each example.
        prediction, truth: maps [n, height, width] to show in TensorBoard.
    """

    loss: Array
    prediction: Array
    truth: Array


Loss = Callable[[Any, Batch, Array | None], Result]


class Splits(NamedTuple):
    """A run's examples, from `Splits.read(run.data, projection)`.

    Attributes:
        training: without any copy of a validation or test image.
        validation: those that choose the best step.
        fingerprints: of the images that training sees.
        tests: those that are kept for the final score, as far as they are known.
        target: what a published 360° set recorded.
    """

    training: list[Example]
    validation: list[Example]
    fingerprints: bytes
    tests: list[Example] = []  # noqa: RUF012
    target: Target | None = None

    @classmethod
    def read(
        cls, data: DataSettings, projection: Projection | None = None, *, of_clips: bool = False
    ) -> "Splits":
        read = partial(read_split, data, recorded=True)
        training = read("train", "flat" if data.compose else projection)
        is_video = isinstance(training.examples[0], Clip)
        require(is_video or not of_clips, f"{data.root} holds images, and this config takes clips")
        require(of_clips or not is_video, f"{data.root} holds clips; train with configs/video.py")
        validation = read("val", training.examples[0].projection)
        readers = find_sets(Path(data.root), data.target).values() if data.root else ()
        tests = [e for reader in readers if reader for e in recorded_examples(reader, "test")]
        tests += read("test").examples if data.fold[0] else []
        flag = "--config.data.check_alignment=False"
        require_aligned(training.examples + validation.examples, data, flag)
        kept = without_copies(training.examples, validation.examples + tests)
        require(kept, f"every training image of {data.root} is also a validation image")
        kind = "clips" if of_clips else "images"
        print(f"{len(kept)} training and {len(validation.examples)} validation {kind}.")
        used = kept + validation.examples
        for what, count in {
            "Left out of training, being test or validation images too": len(training.examples)
            - len(kept),
            "Left out, without truth or in a format that is not read": len(
                training.skipped + validation.skipped
            ),
            "Points dropped for lying outside their images": sum(e.dropped for e in used),
            "Lost samples at (0, 0) dropped": sum(e.lost for e in used),
        }.items():
            if count:
                print(f"{what}: {count}.")
        if not data.compose:
            return cls(kept, validation.examples, fingerprints_of(kept), tests, training.target)
        print(f"Composing {data.compose} spheres of them to train on.")
        held_out = composed_spheres(validation.examples, data.compose, "val")
        return cls(composed_spheres(kept, data.compose), held_out, fingerprints_of(kept))

    def prepared(
        self, prepare: Callable[[Example], Arrays], *recipe: object
    ) -> tuple[Prepared, Prepared]:
        """Both splits, as `data.Prepared` makes them."""
        return Prepared(self.training, prepare, *recipe), Prepared(
            self.validation, prepare, *recipe
        )

    @property
    def checksum(self) -> str:
        return digest(*([example.checksum for example in split] for split in self[:2]))


@dataclass(frozen=True)
class Task:
    """What a recipe hands the loop.

    Attributes:
        model: what is trained and saved.
        splits: the examples.
        loss: `loss(model, batch, keys)` gives a `Result`. It gets one random key for each example
            in training, and None in validation.
        prepared: the arrays that training and validation batches are stacked from.
        trained: how the names of the weights to train begin; the rest is frozen.
        learned_from: models whose training images count as this one's too.
        checksum: of the data and the starting weights, if there is more than `splits.checksum`.
        code: the user's code that the run depends on.
        probe: a few of that code's outputs, which must stay nearly the same.
        initialise: sets what the model takes from the data, before the first step.
        keeps_statistics: whether batch norms keep theirs even among the trained weights.
        keeps_start: whether the starting weights stay the best until an epoch beats them.
        loss_at: from a step's number and the steps in an epoch, its loss, if that is not `loss`.
        wrap_optimizer: from the config's optimiser and the steps in an epoch, the one to use.
    """

    model: Model
    splits: Splits
    loss: Loss
    prepared: tuple[Prepared, Prepared]
    trained: tuple[str, ...] = ("",)
    learned_from: Sequence[Model] = ()
    checksum: str = ""
    code: str = ""
    probe: Sequence[float] = ()
    initialise: Callable[[], None] | None = None
    keeps_statistics: bool = False
    keeps_start: bool = False
    loss_at: Callable[[int, int], Loss] | None = None
    wrap_optimizer: Callable[[Any, int], Any] | None = None


@dataclass(frozen=True)
class Run:
    """All of a run's settings. A recipe is a frozen subclass with its own `task` and `make_task`.

    Attributes:
        task: the recipe's name.
        data, model, train: the groups of settings.
    """

    # The flags that train a paper's own recipe, to be shown beside a run on the sample.
    published: ClassVar[str] = ""
    task: str = ""
    data: DataSettings = field(default_factory=DataSettings)
    model: Any = None
    train: TrainSettings = field(default_factory=TrainSettings)

    def make_task(self) -> Task:
        raise NotImplementedError

    def completed(self, suffix: str) -> Self:
        """With whatever it takes from other runs, whose usual folders end in `suffix`."""
        return self

    @property
    def dtype(self) -> DTypeLike:
        return compute_dtype(self.train.precision)

    @property
    def own_loss(self) -> Function | None:
        """What `train.loss` names: one of `jaxsal.losses`, or the user's function."""
        name = self.train.loss
        is_ours = name.endswith("_loss") and hasattr(losses, name)
        return getattr(losses, name) if is_ours else find_function(name) if name else None

    def build(self, kind: Callable[..., Any], **parts: Any) -> Any:
        return kind(self.model, **parts, dtype=self.dtype, rngs=nnx.Rngs(self.train.seed))

    def open(self, source: str, kind: type[Model], dtype: DTypeLike | None = None) -> Any:
        """A model that the config names, which must be of this family; None for no name."""
        model = load_model(source, dtype=dtype) if source else None
        require(not model or model.family == kind.family, f"{source} is not a {kind.family} model")
        return model

    def objective(
        self, default: Function, prediction: Array, batch: Batch, weights: Array | None = None
    ) -> Array:
        """Each example's loss: `train.loss` or else `default`, given what it asks for by name."""
        loss, name = self.own_loss or default, self.train.loss
        maps = {
            key: batch[key].astype(jnp.float32) if key in batch else None
            for key in ("truth", "fixations")
        }
        wanted = wanted_by(loss, maps | {"weights": weights})
        require(wanted is not None, f"the {self.task} recipe lacks something that {name} asks for")
        values = loss(prediction, **(wanted or {}))
        require(
            jnp.shape(values) == prediction.shape[:1],
            f"{name} must give one value for each example, not shape {list(jnp.shape(values))}",
        )
        return values
