"""The arrays that a readout is trained on."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property, lru_cache, partial

import numpy as np
from jax.typing import DTypeLike

from jaxsal.data.example import Arrays, Example, rotated
from jaxsal.data.prepared import Prepared
from jaxsal.image.windows import split_strip
from jaxsal.io.resizing import Shape, fit_map
from jaxsal.models.readout.model import ReadoutModel
from jaxsal.models.readout.network import MAP_SHAPE
from jaxsal.models.readout.panoramas import SPHERE_SHAPE, anchored
from jaxsal.models.readout.teaching import Guide, Teacher, set_of
from jaxsal.nn.weights import weights_digest
from jaxsal.training.features import feature_extractor
from jaxsal.usercode import source_of

_TURN = 37 / 256  # Between a panorama's copies.


@dataclass(frozen=True)
class Preparation:
    """Pictures or, if `is_cached`, the frozen trunk's features in their place."""

    model: ReadoutModel
    dtype: DTypeLike
    is_cached: bool
    unmirrored: tuple[str, ...]
    teacher: Teacher | None = None
    teacher_share: float = 0
    guide: Guide | None = None

    def __call__(self, examples: Sequence[Example], copy: int = 0) -> Prepared:
        """Odd copies are mirrored, and from the third on a panorama's are rotated too.

        A strip gives an example for each of its windows.
        """
        settings, is_mirrored = self.model.settings, copy % 2 == 1
        examples = [example for example in examples if not is_mirrored or self._may_flip(example)]
        taught = self.teacher.maps(examples) if self.teacher else None
        key = *self._key, copy
        if examples and examples[0].projection == "sphere":
            key += settings.view_size, settings.band
            return Prepared(examples, partial(self._panorama, taught, copy), *key)

        whole = lru_cache(maxsize=2)(partial(self._whole, taught, is_mirrored))
        groups = defaultdict(list)
        for example in examples:
            shown_as = tuple(set_of(example, settings.sets)), self._may_flip(example)
            # A strip's windows follow each other, so that it is decoded once for them all.
            strip = example if (count := self._windows(example)) > 1 else None
            for window in range(count):
                groups[shown_as, strip, window].append(example)
        prepared = Prepared([], lambda _: {})
        for (shown_as, _, window), own in groups.items():
            prepare = partial(self._window, whole, window)
            prepared += Prepared(own, prepare, *key, shown_as, window, shape_of=self._shape)
        return prepared

    @cached_property
    def _key(self) -> tuple[object, ...]:
        trunk, settings = self.model.trunk, self.model.settings
        return (
            "readout",
            self.is_cached and (weights_digest(trunk), source_of(type(trunk)), str(self.dtype)),
            (settings.input_size, settings.keeps_aspect),
            self.teacher and (self.teacher.key, self.teacher_share),
            self.guide and self.guide.key,
        )

    @cached_property
    def _finished(self) -> Callable[[Arrays], Arrays]:
        return feature_extractor(self.model.trunk) if self.is_cached else dict

    def _taught(
        self, example: Example, taught: Callable | None, sizes: tuple[Shape, Shape], mirror: bool
    ) -> Arrays:
        arrays = example.arrays(*sizes, mirror=mirror)
        if taught:
            share = self.teacher_share if example.is_labelled else 1
            label = fit_map(taught(example), sizes[1], example.projection)[
                :, :: -1 if mirror else 1
            ]
            human, label = (values / (values.sum() or 1) for values in (arrays["truth"], label))
            arrays["truth"] = (1 - share) * human + share * label
        return arrays

    def _whole(self, taught: Callable | None, mirror: bool, example: Example) -> Arrays:
        size = self.model.size_for(example.shape)
        return self._taught(example, taught, (size, self.model.map_shape(size)), mirror)

    def _window(self, whole: Callable[[Example], Arrays], window: int, example: Example) -> Arrays:
        model, arrays = self.model, dict(whole(example))
        along = model.along(arrays["image"].shape)
        if along.any():
            image = split_strip(arrays.pop("image"), model.settings.input_size)[window]
            maps = {key: split_strip(x[..., None], MAP_SHAPE)[window] for key, x in arrays.items()}
            arrays = {"image": image} | {key: x[..., 0] for key, x in maps.items()}
        if self.guide:
            arrays["hints"] = self.guide.hints(arrays["image"], None if along.any() else example)
        facts = {"sets": set_of(example, model.settings.sets), "along": along}
        return self._finished(arrays | facts | {"may_flip": np.array([self._may_flip(example)])})

    def _panorama(self, taught: Callable | None, copy: int, example: Example) -> Arrays:
        arrays = self._taught(
            example, taught, (self.model.sphere_size, SPHERE_SHAPE), copy % 2 == 1
        )
        arrays = rotated(arrays, copy // 2 * _TURN - float(anchored(arrays["image"])[1]))
        return self._finished(arrays | {"image": np.asarray(self.model.pictures(arrays["image"]))})

    def _may_flip(self, example: Example) -> bool:
        return not any(fnmatch(example.name, pattern) for pattern in self.unmirrored)

    def _shape(self, example: Example) -> Shape:
        size = self.model.size_for(example.shape)
        return self.model.settings.input_size if self.model.along(size).any() else size

    def _windows(self, example: Example) -> int:
        outline = np.empty((*self.model.size_for(example.shape), 0))
        return len(split_strip(outline, self._shape(example)))
