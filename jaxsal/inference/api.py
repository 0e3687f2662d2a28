"""`jaxsal.predict`, `jaxsal.predict_video` and `jaxsal.load`."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxsal.choices import MapValues, NamedProjection, NamedStereo, Projection, Target
from jaxsal.errors import require
from jaxsal.image.checks import checked_pixels
from jaxsal.inference.opening import DEFAULT_MODEL, ModelSource, for_video, open_predictor
from jaxsal.inference.sharding import over_shards
from jaxsal.inference.video import moments
from jaxsal.io.describing import Asked, described
from jaxsal.io.images import ImageSource, Picture
from jaxsal.io.video import Video

SPHERE_WIDTH = 2048


def predict(
    image_or_path: ImageSource | ArrayLike,
    *,
    model: ModelSource = DEFAULT_MODEL,
    projection: NamedProjection = "auto",
    stereo: NamedStereo = "auto",
    target: Target | None = None,
    sphere_width: int = SPHERE_WIDTH,
    base: ModelSource | None = None,
    dtype: DTypeLike | None = None,
    map_values: MapValues = "auto",
) -> np.ndarray:
    """Where people look in one image.

    Args:
        image_or_path: a path, a file's bytes, a binary file object, a PIL image, or an array of RGB
            [height, width, 3] as uint8, uint16 or floats in [0, 1].
        model: a model's name, a run's folder, one step in it, an exported file, a `jaxsal.Model`,
            or a function from float32 RGB [height, width, 3] in [0, 1] to a map.
        projection: "flat", "sphere" (equirectangular), "cubemap", "eac" or "vr180". "auto" goes by
            metadata and then by content, and raises `InputError` where neither tells.
        stereo: "mono", "top-bottom", "left-right" or "auto". The model sees the first eye.
        target: on the sphere, "gaze" (the default) or "head" direction.
        sphere_width: the most pixels that a sphere map may have across.
        base: the function that a checkpoint was trained over, if it was.
        dtype: what a saved model's layers compute in; by default bfloat16 on a GPU from Ampere on.
        map_values: whether a function gives "linear" or "log" values. "auto" knows a log density by
            its sum, and refuses other negative values.

    Returns:
        A float32 density [height, width]. A flat one has the size of the image, or of one eye, and
        sums to 1. A sphere's is whole, equirectangular and per steradian: times
        `sphere.area_weights`, it sums to 1. It is 0 where a partial panorama shows nothing.
    """
    require(sphere_width >= 2, f"a sphere map cannot be {sphere_width} pixels wide")
    predictor, picture = open_predictor(model, base, dtype, map_values), Picture(image_or_path)
    found = described(picture, Asked(projection, stereo, predictor.expects))
    shown = predictor.shown(picture.pixels, found, found.eye_shape)
    return predictor.density(shown, found, found.map_shape(sphere_width), target)


def predict_video(
    path: str | os.PathLike[str],
    *,
    model: ModelSource = DEFAULT_MODEL,
    projection: NamedProjection = "auto",
    stereo: NamedStereo = "auto",
    target: Target | None = None,
    rate: float | None = None,
    smoothing: float | None = None,
    base: ModelSource | None = None,
    dtype: DTypeLike | None = None,
    map_values: MapValues = "auto",
) -> Iterator[tuple[float, np.ndarray]]:
    """Where people look in a video, as it is decoded. It needs the `video` extra.

    Args:
        path: the file.
        model, projection, stereo, target, base, dtype, map_values: as for `predict`.
        rate: how many frames a second the model sees, besides the first of each shot. By default
            5 for the models that follow motion, as `lite` and `best` do, and 1 for others.
        smoothing: the time constant of the maps' running average, in seconds; 0 for none. By
            default 0 for the former, and 1 for the latter.

    Returns:
        For each frame that the model sees, its time in seconds and its density, scaled as
        `predict`'s and at most 256 pixels a side. A damaged file raises `InputError` at its end.
    """
    predictor, video = open_predictor(for_video(model), base, dtype, map_values), Video(Path(path))
    found = described(video, Asked(projection, stereo, predictor.expects))
    stream = moments(video, found, predictor, target=target, rate=rate, smoothing=smoothing)

    def sampled() -> Iterator[tuple[float, np.ndarray]]:
        yield from ((m.frame.time, m.density) for m in stream if m.is_sampled)
        video.require_whole("the maps before that are right")

    return sampled()


def load(
    name_or_checkpoint: ModelSource,
    *,
    projection: Projection | None = None,
    target: Target | None = None,
    base: ModelSource | None = None,
    dtype: DTypeLike | None = None,
    map_values: MapValues = "auto",
) -> Callable[[ArrayLike], Array]:
    """A model as a compiled function, for use under `jit`, `vmap`, `grad`, `jvp` or `shard_map`.

    Args:
        name_or_checkpoint: any model that `predict` takes.
        projection: "sphere" makes a flat model take whole equirectangular panoramas.
        target, base, dtype, map_values: as for `predict`.

    Returns:
        A function from RGB [..., h, w, 3], as uint8, uint16 or floats in [0, 1], to float32
        densities [..., h, w], scaled as `predict`'s. Other values are refused, or give NaN where
        they are traced. A sharded batch stays sharded. A new image size compiles only the resizing.
    """
    predictor = open_predictor(name_or_checkpoint, base, dtype, map_values)
    chosen = projection or predictor.model.projection
    predictor.check(chosen, target)
    options: dict[str, Any] = {"run": predictor.run, "projection": chosen, "target": target}
    densities = over_shards(partial(predictor.model.densities, **options))
    return lambda images: densities(checked_pixels(images))
