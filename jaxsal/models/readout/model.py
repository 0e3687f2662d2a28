"""A trunk and its readouts, on flat images and on the sphere."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal.choices import Projection, Target
from jaxsal.errors import require
from jaxsal.image import resize_map
from jaxsal.image.windows import strip_map
from jaxsal.io.resizing import Shape
from jaxsal.models.readout.network import MAP_SHAPE, Ensemble, Framing, Hints, Readout
from jaxsal.models.readout.panoramas import anchored, pictures_of, rotated_back, sphere_density
from jaxsal.models.readout.shapes import is_strip, nearest_shape
from jaxsal.nn.model import Model, Outputs, Runner, sized
from jaxsal.nn.viewing import VIEWING, Viewing
from jaxsal.settings import require_positive
from jaxsal.trunks.trunk import build_trunk


@dataclass(frozen=True)
class ReadoutSettings:
    trunk: str = "mobilenet"
    input_size: tuple[int, int] = (288, 384)
    view_size: int = 224
    width: int = 32
    members: int = 1
    feature_dropout: float = 0.15
    context: int = 0
    keeps_aspect: bool = False
    sets: tuple[str, ...] = ()
    hints: int = 0
    band: tuple[int, int] = (0, 0)
    gaze: Viewing = VIEWING["gaze"]
    head: Viewing = VIEWING["head"]
    target: Literal["any", "gaze", "head"] = "any"

    def __post_init__(self) -> None:
        require_positive(self, "input_size", "view_size", "width", "members")
        require(self.feature_dropout < 1, "feature_dropout must be below 1")
        rows, columns = self.band
        require(
            not columns or (0 < 2 * rows <= columns and columns % 64 == 0),
            "band is rows,columns: a multiple of 64 columns, and at most half as many rows",
        )


class ReadoutModel(Model):
    """The trunk, and its readouts.

    Attributes:
        panorama: a readout of its own for the `band` of an equirectangular image, if it has one.
        latitudes: what fine-tuning on panoramas has added to the log latitude prior.
    """

    Settings = ReadoutSettings

    def __init__(self, settings: ReadoutSettings, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.trunk = trunk = build_trunk(settings.trunk, dtype, rngs)
        member = partial(
            Readout,
            trunk.channels,
            width=settings.width,
            upsample=trunk.upsample,
            dropout=settings.feature_dropout,
            context=settings.context,
            dtype=dtype,
            rngs=rngs,
        )
        self.readout = Ensemble([member(sets=settings.sets) for _ in range(settings.members)])
        self.panorama = (
            Ensemble([member() for _ in self.readout.members]) if any(settings.band) else None
        )
        self.hints = Hints(trunk.channels, settings.hints, rngs=rngs) if settings.hints else None
        self.latitudes = nnx.Param(jnp.zeros(19))
        self.settings = settings

    def forward(self, images: Array) -> Array:
        return jax.nn.softmax(self.logs(images), (-2, -1)).mean(0)

    def logs(self, images: Array, along: Array | None = None) -> Array:
        """Each readout's log density, along a first axis."""
        framing = Framing(self.map_shape(images.shape[1:3]), None, along)
        return self.readout(self.trunk(images), None, framing)[1]

    def scores(self, images: Array) -> Array:
        """Log saliency, without a centre prior."""
        return self.readout(self.trunk(images), None, Framing())[0].mean(0)

    def size_for(self, shape: Shape) -> Shape:
        usual = self.settings.input_size
        return (
            nearest_shape(shape, usual, self.trunk.stride) if self.settings.keeps_aspect else usual
        )

    def map_shape(self, size: tuple[int, ...]) -> Shape:
        """Of an image that has been resized to `size`."""
        height, width = np.rint(np.multiply(MAP_SHAPE, size) / self.settings.input_size)
        return int(height), int(width)

    def along(self, size: tuple[int, ...]) -> np.ndarray:
        """Whether an image that has been resized to `size` is a strip down, and a strip across."""
        is_long = self.settings.keeps_aspect and is_strip(size)
        return np.array([size[0] > size[1], size[0] < size[1]]) & is_long

    def maps(self, images: Array, run: Runner) -> Outputs:
        images = self.fitted(images)
        is_tall, is_wide = self.along(images.shape[1:3])
        if not (is_tall or is_wide):
            return {self.name: run(self.forward, images)}
        read = partial(run, self.window_down if is_tall else self.window_across)
        return {self.name: strip_map(read, images, self.settings.input_size)}

    def window_down(self, windows: Array) -> Array:
        return self.logs(windows, along=jnp.array([[True, False]] * len(windows))).mean(0)

    def window_across(self, windows: Array) -> Array:
        return self.logs(windows, along=jnp.array([[False, True]] * len(windows))).mean(0)

    @property
    def sphere_size(self) -> Shape:
        width = self.settings.band[1] or 4 * self.settings.view_size
        return width // 2, width

    @property
    def takes_target(self) -> bool:
        return self.settings.target == "any" and not np.asarray(self.latitudes[...]).any()

    def view_scores(self, views: Array, run: Runner) -> Array:
        """The scores of square views, with any batch axes."""
        flat = sized(views.reshape(-1, *views.shape[-3:]), (self.settings.view_size,) * 2)
        scores = run(self.band_scores if self.panorama else self.scores, flat)
        return scores.reshape(views.shape[:-3] + scores.shape[1:])

    def sphere_maps(self, panoramas: Array, run: Runner, target: Target) -> Outputs:
        panoramas, turn = anchored(panoramas)
        scores = self.picture_scores(self.pictures(panoramas), run)
        return {self.name: rotated_back(self.sphere_density(scores, target), turn)}

    def pictures(self, panoramas: Array | np.ndarray) -> Array:
        """What the trunk sees of them."""
        return pictures_of(panoramas, self.settings.view_size, self.settings.band)

    def picture_scores(self, pictures: Array, run: Runner) -> Array:
        if self.panorama:
            return run(self.band_scores, pictures[:, 0])[:, None]
        return self.view_scores(pictures, run)

    def band_scores(self, bands: Array) -> Array:
        assert self.panorama
        return self.panorama(self.trunk(bands), None, Framing())[0].mean(0)

    def sphere_density(self, scores: Array, target: Target) -> Array:
        return sphere_density(scores, self.latitudes[...], self.viewing(target), self.settings.band)

    def viewing(self, target: Target) -> Viewing:
        """A model that was fine-tuned for one target keeps to that."""
        own = self.settings.target
        return getattr(self.settings, target if own == "any" else own)

    def scene_maps(self, faces: Array, run: Runner, shape: Shape) -> Array:
        scores = self.settings.gaze.gain * self.view_scores(faces, run)
        return resize_map(jnp.exp(scores - scores.max((1, 2, 3, 4), keepdims=True)), shape)

    def write_onnx(self, path: Path, projection: Projection, target: Target | None) -> None:
        from jaxsal.models.readout.exporting import write_onnx

        write_onnx(self, path, projection, target)

    def published_trunk(self) -> str | None:
        return "trunk" if self.trunk.is_downloaded else None
