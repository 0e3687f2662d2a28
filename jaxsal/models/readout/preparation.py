"""The arrays that a readout is trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial

import numpy as np
from jax.typing import DTypeLike

from jaxsal import sphere
from jaxsal.data.example import Arrays, Example
from jaxsal.data.prepared import Prepared
from jaxsal.image.windows import split_strip
from jaxsal.io.resizing import Shape, fit_map
from jaxsal.models.readout.model import SPHERE_SHAPE, ReadoutModel
from jaxsal.models.readout.network import MAP_SHAPE
from jaxsal.models.readout.teaching import set_of, teacher_maps
from jaxsal.nn.weights import weights_digest
from jaxsal.training.features import feature_extractor
from jaxsal.usercode import source_of


@dataclass(frozen=True)
class Preparation:
    """Pictures or, if `is_cached`, the frozen trunk's features in their place."""

    model: ReadoutModel
    dtype: DTypeLike
    is_cached: bool
    unmirrored: tuple[str, ...]
    teacher: ReadoutModel | None = None
    teacher_share: float = 0

    def __call__(self, examples: Sequence[Example], *, mirror: bool = False) -> Prepared:
        """A strip gives an example for each of its windows."""
        model, settings, teacher = self.model, self.model.settings, self.teacher
        examples = [example for example in examples if not mirror or self._may_flip(example)]
        finish: Callable = feature_extractor(model.trunk) if self.is_cached else dict
        trunk = self.is_cached and (weights_digest(model.trunk), source_of(type(model.trunk)))
        key = ["readout", trunk, str(self.dtype), mirror, settings.input_size, settings.view_size]
        if examples and examples[0].projection == "sphere":
            return Prepared(examples, lambda e: finish(self._views(e, mirror)), *key)

        taught = teacher and teacher_maps(teacher, examples)
        key += [settings.keeps_aspect, settings.sets, self.unmirrored]
        key += [(settings.sets or self.unmirrored) and [example.name for example in examples]]
        key += [teacher and (teacher.settings, weights_digest(teacher), self.teacher_share)]

        def prepare(window: int, example: Example) -> Arrays:
            return finish(
                self._picture(example, taught(example) if taught else None, window, mirror)
            )

        whole = Prepared(examples, partial(prepare, 0), *key, shape_of=self._shape)
        for index in range(1, max(map(self._windows, examples), default=1)):
            longer = [example for example in examples if self._windows(example) > index]
            whole += Prepared(longer, partial(prepare, index), *key, index, shape_of=self._shape)
        return whole

    def _picture(
        self, example: Example, taught: np.ndarray | None, window: int, mirror: bool
    ) -> Arrays:
        model, size = self.model, self.model.size_for(example.shape)
        arrays, along = example.arrays(size, model.map_shape(size)), model.along(size)
        if taught is not None:
            share = self.teacher_share if example.is_labelled else 1
            both = arrays["truth"], fit_map(taught, arrays["truth"].shape, "flat")
            human, labelled = (values / (values.sum() or 1) for values in both)
            arrays["truth"] = (1 - share) * human + share * labelled
        if along.any():
            image = split_strip(arrays.pop("image"), model.settings.input_size)[window]
            maps = {key: split_strip(x[..., None], MAP_SHAPE)[window] for key, x in arrays.items()}
            arrays = {"image": image} | {key: x[..., 0] for key, x in maps.items()}
        return {key: x[:, :: -1 if mirror else 1] for key, x in arrays.items()} | {
            "sets": set_of(example, model.settings.sets),
            "along": along,
            "may_flip": np.array([self._may_flip(example)]),
        }

    def _views(self, example: Example, mirror: bool) -> Arrays:
        arrays = example.arrays(self.model.sphere_size, SPHERE_SHAPE, mirror=mirror)
        views = sphere.split_views(arrays["image"], self.model.settings.view_size)
        return arrays | {"image": np.asarray(views)}

    def _may_flip(self, example: Example) -> bool:
        return not any(fnmatch(example.name, pattern) for pattern in self.unmirrored)

    def _shape(self, example: Example) -> Shape:
        size = self.model.size_for(example.shape)
        return self.model.settings.input_size if self.model.along(size).any() else size

    def _windows(self, example: Example) -> int:
        sides = zip(self.model.size_for(example.shape), self._shape(example), strict=True)
        return max(2 * side // window - 1 for side, window in sides)
