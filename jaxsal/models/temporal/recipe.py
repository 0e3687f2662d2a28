"""Training the temporal network. An example is one moment of a clip."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsal import losses
from jaxsal.data.clips import Clip
from jaxsal.data.example import Arrays
from jaxsal.data.prepared import Rows
from jaxsal.errors import require
from jaxsal.inference.predictor import Predictor
from jaxsal.inference.video import sampled, shown_to
from jaxsal.io.files import digest
from jaxsal.io.video import Video
from jaxsal.models.temporal.cues import GAP, LAGS, Shot
from jaxsal.models.temporal.model import TemporalModel, TemporalSettings, grid_for
from jaxsal.nn.randomness import fold_keys
from jaxsal.training.over_base import RunOverBase
from jaxsal.training.task import Batch, Result, Splits, Task


@dataclass(frozen=True)
class TemporalRun(RunOverBase):
    task: str = "temporal"
    model: TemporalSettings = field(default_factory=TemporalSettings)

    def make_task(self) -> Task:
        require(self.data.root, "this config needs a folder of clips, as --config.data.root=DIR")
        splits = Splits.read(self.data, "flat", of_clips=True)
        model = self.build_over_base(TemporalModel)
        predictor, first = Predictor(model), splits.training[0]
        sample = predictor.maps(first.pixels(model.size_for(first.shape)), "flat")[model.name]
        recipe = "temporal", digest(sample.tobytes(), self.base_code)
        training, validation = (
            Rows(clips, partial(_moments, predictor), *recipe) for clips in splits[:2]
        )
        sources = self.sources(model, splits, sample)
        return Task(model, splits, self._loss, (training, validation), ("network.",), **sources)

    def _loss(self, model: TemporalModel, batch: Batch, keys: Array | None) -> Result:
        batch = {name: values.astype(jnp.float32) for name, values in batch.items()}
        if (keys := fold_keys(keys, 0)) is not None:
            batch = jax.vmap(_varied)(keys, batch)
        density = model.network(batch["cues"])
        return Result(self.objective(losses.density_loss, density, batch), density, batch["truth"])


def _moments(predictor: Predictor, clip: Any) -> Arrays:
    """The cues of each frame that the model sees, and the gaze while its map would show."""
    assert isinstance(clip, Clip)
    rows, shot = defaultdict(list), None
    for frame, is_sampled, is_cut in sampled(Video(clip.image), 1 / GAP):
        if not is_sampled:
            continue
        pixels = shown_to(predictor, frame, clip.found)
        grid = grid_for(pixels.shape)
        shot = Shot(grid, False) if is_cut or not shot else shot
        cues = shot(frame.time, pixels, next(iter(predictor.maps(pixels, "flat").values())))
        if (moment := clip.at(frame.time + GAP / 4, reach=GAP / 2)).is_scored:
            rows["cues"].append(np.asarray(cues, np.float16))
            rows["truth"].append(moment.truth(grid))
            rows["fixations"].append(moment.counts(grid).astype(np.uint16))
    return {name: np.array(values) for name, values in rows.items()}


def _varied(key: Array, example: Batch) -> Batch:
    """Mirrored half the time, and with more or less motion, as other footage would have."""
    coin, amount = jax.random.uniform(key, (2,), minval=-1)
    example = {name: jnp.where(coin < 0, x[:, ::-1], x) for name, x in example.items()}
    motion = jnp.log1p(jnp.expm1(example["cues"][..., LAGS:-1]) * 2**amount)
    return example | {"cues": example["cues"].at[..., LAGS:-1].set(motion)}
