"""Training the fusion CNN. An example is a panorama: six faces."""

from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsal import losses, sphere
from jaxsal.choices import Target
from jaxsal.data.example import Arrays, Example, rotated
from jaxsal.data.prepared import Prepared
from jaxsal.inference.predictor import Predictor
from jaxsal.io.files import digest
from jaxsal.io.pictures import unit_peak
from jaxsal.models.fusion.model import FusionModel, FusionSettings
from jaxsal.nn.model import directly
from jaxsal.settings import require_positive
from jaxsal.sphere.mosaic import roll_erp
from jaxsal.training.over_base import RunOverBase
from jaxsal.training.task import Batch, Result, Splits, Task

_TURN = 7 / 64  # Between copies: whole pixels, and far from a quarter turn, which a cube ignores.


@dataclass(frozen=True)
class FusionRun(RunOverBase):
    published = "configs/fusion.py:paper --config.data.root=DIR"
    task: str = "fusion"
    model: FusionSettings = field(default_factory=FusionSettings)
    rotations: int = 1

    def __post_init__(self) -> None:
        require_positive(self, "rotations")

    def make_task(self) -> Task:
        settings, model = self.model, self.build_over_base(FusionModel)
        splits, is_correction = Splits.read(self.data, "sphere"), settings.start == "average"
        shape, run = model.equator_bias.shape, Predictor(model).run

        def prepare(copy: int, example: Example) -> Arrays:
            arrays = example.arrays(model.sphere_size, shape, mirror=copy % 2 == 1)
            arrays = rotated(arrays, copy * _TURN)
            maps = np.asarray(model.base_maps(arrays.pop("image")[None], run))[0]
            if is_correction:
                return arrays | {"maps": maps, "copy": np.array([copy])}
            # BCE needs a target in [0, 1], and one scale must serve all six faces.
            cube = sphere.erp_to_cube(unit_peak(arrays["truth"])[..., None], settings.face_size)
            return {"maps": maps, "truth": np.asarray(cube)[..., 0]}

        def initialise() -> None:
            biases = (sphere.equator_bias(e.truth(shape)[None]) for e in splits.training)
            model.equator_bias[...] = sum(biases) / len(splits.training)

        # A base can change under its name, so its maps of one panorama are part of the cache's key.
        sample = prepare(0, splits.training[0])["maps"]
        sizes = settings.view_size, settings.face_size, settings.scale, is_correction
        recipe = "fusion", digest(sample.tobytes(), self.base_code), *sizes
        training, validation = splits.prepared(partial(prepare, 0), *recipe)
        for copy in range(1, self.rotations):
            training += Prepared(splits.training, partial(prepare, copy), *recipe, copy)
        return Task(
            model,
            splits,
            partial(self._sphere_loss, len(splits.training)) if is_correction else self._face_loss,
            (training, validation),
            trained=("cnn.", "exponents"),
            **self.sources(model, splits, sample),
            initialise=initialise,
            keeps_start=is_correction,
        )

    def _sphere_loss(
        self, scenes: int, model: FusionModel, batch: Batch, keys: Array | None
    ) -> Result:
        target: Target = "head" if self.data.target == "head" else "gaze"
        prior = model.prior(target)
        areas = sphere.area_weights((len(prior), 2 * len(prior)))
        if keys is not None and not model.takes_target:
            prior = jax.vmap(partial(_others_bias, model.equator_bias[...], scenes))(batch)
        density = model.fused(batch["maps"], directly, prior, target)
        loss = self.objective(losses.density_loss, density, batch, weights=areas)
        return Result(loss, density, batch["truth"])

    def _face_loss(self, model: FusionModel, batch: Batch, _keys: Array | None) -> Result:
        faces, truth = model.fuse(batch["maps"]), batch["truth"]
        alone, own = (cube.reshape(-1, *cube.shape[2:]) for cube in (faces, truth))
        loss = self.objective(losses.fusion_loss, alone, {"truth": own}).reshape(-1, 6)
        strips = (sphere.cube_to_layout(cube[..., None], "dice")[..., 0] for cube in (faces, truth))
        return Result(loss.mean(-1), *strips)


def _others_bias(bias: Array, scenes: int, example: Batch) -> Array:
    """The equator bias, turned as this copy was, and without the truth that it would give away."""
    copy = example["copy"][0]
    bias = roll_erp(jnp.where(copy % 2, bias[:, ::-1], bias)[..., None], copy * _TURN)[..., 0]
    others = scenes * bias - sphere.to_density(example["truth"]) * (scenes > 1)
    return others.clip(0)
