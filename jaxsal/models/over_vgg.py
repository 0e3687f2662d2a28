"""What MSI-Net and SalGAN share: their settings, and training from VGG-16."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsal.data.example import Arrays, Example
from jaxsal.errors import require
from jaxsal.image import resize, to_float
from jaxsal.io.files import digest
from jaxsal.io.pictures import unit_peak
from jaxsal.io.resizing import Shape
from jaxsal.metrics import fixation_counts
from jaxsal.nn.model import Model
from jaxsal.nn.weights import get_weights, set_weights, weights_digest
from jaxsal.settings import require_positive
from jaxsal.training.task import Loss, Run, Splits, Task
from jaxsal.trunks.hub import IMAGENET_VGG
from jaxsal.trunks.vgg import load_imagenet_vgg

Margins = Sequence[tuple[int, int]]


@dataclass(frozen=True)
class VGGSettings:
    input_size: tuple[int, int] = (240, 320)
    trunk: str = IMAGENET_VGG
    width: int = 64

    def __post_init__(self) -> None:
        require_positive(self, "input_size")
        require(self.width >= 2, "width must be 2 or more")


class VGGModel(Model):
    """Each sizes an image in its own way, from the image's own size."""

    Settings = VGGSettings
    has_any_scale = False
    network: Any

    def forward(self, images: Array) -> Array:
        return self.network(images)

    @property
    def input_size(self) -> None:
        return None

    def margins(self, shape: tuple[int, ...]) -> Margins:
        """The pixels of the input that are left around an image of this shape."""
        return ((0, 0), (0, 0))

    def fitted(self, images: Array) -> Array:
        return self.placed(to_float(images), 126 / 255)

    def placed(self, values: Array, fill: float) -> Array:
        return _placed(values, self.settings.input_size, self.margins(values.shape[-3:-1]), fill)


@dataclass(frozen=True)
class VGGRun(Run):
    start: str = ""
    model: VGGSettings = field(default_factory=VGGSettings)

    def task_for(self, kind: type[VGGModel], loss: Loss, *, bgr: bool, **more: Any) -> Task:
        splits, model, size = (
            Splits.read(self.data, "flat"),
            self.build(kind),
            self.model.input_size,
        )
        if start := self.open(self.start, kind):
            set_weights(model.network, get_weights(start.network))
        elif self.model.trunk != "random":
            load_imagenet_vgg(model.network.trunk, self.model.trunk, bgr=bgr)

        def prepare(example: Example) -> Arrays:
            image = np.rint(255 * np.asarray(model.fitted(example.pixels())))
            truth = model.placed(unit_peak(example.truth(example.shape))[..., None], 0.0)[..., 0]
            before, after = np.transpose(model.margins(example.shape))
            points = example.points(tuple(size - before - after)) + before[::-1]
            return {
                "image": image.astype(np.uint8),
                "truth": np.asarray(truth, np.float16),
                "fixations": fixation_counts(points, size).astype(np.uint16),
            }

        return Task(
            model,
            splits,
            loss,
            splits.prepared(prepare, self.task, size),
            learned_from=[start] if start else [],
            checksum=digest(splits.checksum, weights_digest(model.network) if start else None),
            **more,
        )


@partial(jax.jit, static_argnums=(1, 2))
def _placed(images: Array, size: Shape, margins: Margins, fill: float) -> Array:
    inner = size[0] - sum(margins[0]), size[1] - sum(margins[1])
    method = "area" if inner[0] <= images.shape[-3] else "bicubic"
    pads = [(0, 0)] * (images.ndim - 3) + [*margins, (0, 0)]
    return jnp.pad(resize(images, inner, method=method).clip(0, 1), pads, constant_values=fill)
