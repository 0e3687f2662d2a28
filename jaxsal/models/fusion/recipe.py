"""Training the fusion CNN. An example is a panorama: six faces."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from jax import Array

from jaxsal import losses, sphere
from jaxsal.data.example import Arrays, Example
from jaxsal.inference.opening import is_checkpoint, open_model
from jaxsal.inference.predictor import Predictor
from jaxsal.io.files import digest
from jaxsal.io.pictures import unit_peak
from jaxsal.models.fusion.model import FusionModel, FusionSettings
from jaxsal.nn.family import edition
from jaxsal.nn.weights import weights_digest
from jaxsal.training.task import Batch, Result, Run, Splits, Task
from jaxsal.usercode import find_function, names_a_function, source_of


@dataclass(frozen=True)
class FusionRun(Run):
    published = "configs/fusion.py:paper --config.data.root=DIR"
    task: str = "fusion"
    model: FusionSettings = field(default_factory=FusionSettings)

    def completed(self, suffix: str) -> Self:
        return replace(self, model=replace(self.model, base=edition(self.model.base)))

    def make_task(self) -> Task:
        settings, base = self.model, open_model(self.model.base)
        # A base that is a checkpoint is copied in, so that the run needs nothing else.
        is_copied, is_function = is_checkpoint(settings.base), names_a_function(settings.base)
        splits = Splits.read(self.data, "sphere")
        model = self.build(FusionModel, base=base if is_copied else None)
        model.attach(base)
        shape, run = model.equator_bias.shape, Predictor(model).run

        def faces(example: Example) -> np.ndarray:
            return np.asarray(model.base_maps(example.pixels(model.sphere_size)[None], run))[0]

        def prepare(example: Example) -> Arrays:
            # BCE needs a target in [0, 1], and one scale must serve all six faces.
            cube = sphere.erp_to_cube(
                unit_peak(example.truth(shape))[..., None], settings.face_size
            )
            return {"maps": faces(example), "truth": np.asarray(cube)[..., 0]}

        def initialise() -> None:
            biases = (sphere.equator_bias(e.truth(shape)[None]) for e in splits.training)
            model.equator_bias[...] = sum(biases) / len(splits.training)

        # A base can change under its name, so its maps of one panorama are part of the cache's key.
        sample = faces(splits.training[0])
        code = source_of(find_function(settings.base)) if is_function else ""
        sizes = settings.view_size, settings.face_size, settings.scale
        recipe = "fusion", digest(sample.tobytes(), code), *sizes
        return Task(
            model,
            splits,
            self._loss,
            splits.prepared(prepare, *recipe),
            trained=("cnn.",),
            learned_from=[base],
            checksum=digest(splits.checksum, weights_digest(base)) if is_copied else "",
            code=code,
            probe=[*sample.mean((2, 3)).flat, *sample.std((2, 3)).flat] if is_function else (),
            initialise=initialise,
        )

    def _loss(self, model: FusionModel, batch: Batch, _keys: Array | None) -> Result:
        faces, truth = model.fuse(batch["maps"]), batch["truth"]
        alone, own = (cube.reshape(-1, *cube.shape[2:]) for cube in (faces, truth))
        loss = self.objective(losses.fusion_loss, alone, {"truth": own}).reshape(-1, 6)
        strips = (sphere.cube_to_layout(cube[..., None], "dice")[..., 0] for cube in (faces, truth))
        return Result(loss.mean(-1), *strips)
