"""A trunk and its readouts, on flat images and on the sphere."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal import sphere
from jaxsal.choices import Target
from jaxsal.errors import require
from jaxsal.image import resize_map
from jaxsal.image.windows import strip_map
from jaxsal.io.resizing import Shape
from jaxsal.models.readout.network import MAP_SHAPE, Ensemble, Framing, Readout
from jaxsal.models.readout.shapes import is_strip, nearest_shape
from jaxsal.nn.model import Model, Outputs, Runner, sized
from jaxsal.nn.viewing import VIEWING, Viewing
from jaxsal.settings import require_positive
from jaxsal.sphere.mosaic import anchor_turn, roll_erp
from jaxsal.trunks.trunk import build_trunk

SPHERE_SHAPE = (128, 256)
_FACE_GAIN = 0.5  # Fusion checkpoints were trained with it, so it may not change.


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

    def __post_init__(self) -> None:
        require_positive(self, "input_size", "view_size", "width", "members")
        require(self.feature_dropout < 1, "feature_dropout must be below 1")


class ReadoutModel(Model):
    """`latitudes` is what training on panoramas has added to the log latitude prior."""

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
            sets=settings.sets,
        )
        self.readout = Ensemble([member(dtype=dtype, rngs=rngs) for _ in range(settings.members)])
        self.latitudes = nnx.Param(jnp.zeros(19))
        self.settings = settings

    def forward(self, images: Array) -> Array:
        return jax.nn.softmax(self.logs(images), (-2, -1)).mean(0)

    def logs(self, images: Array, sets: Array | None = None, along: Array | None = None) -> Array:
        """Each readout's log density, along a first axis."""
        framing = Framing(self.map_shape(images.shape[1:3]), sets, along)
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
        return 2 * self.settings.view_size, 4 * self.settings.view_size

    @property
    def takes_target(self) -> bool:
        return not np.asarray(self.latitudes[...]).any()

    def view_scores(self, views: Array, run: Runner) -> Array:
        """The scores of square views, with any batch axes."""
        flat = sized(views.reshape(-1, *views.shape[-3:]), (self.settings.view_size,) * 2)
        scores = run(self.scores, flat)
        return scores.reshape(views.shape[:-3] + scores.shape[1:])

    def sphere_maps(self, panoramas: Array, run: Runner, target: Target) -> Outputs:
        views, turn = anchored_views(panoramas, self.settings.view_size)
        density = sphere_density(self.view_scores(views, run), self.latitudes[...], VIEWING[target])
        return {self.name: rotated_back(density, turn)}

    def scene_maps(self, faces: Array, run: Runner, shape: Shape) -> Array:
        scores = _FACE_GAIN * self.view_scores(faces, run)
        return resize_map(jnp.exp(scores - scores.max((1, 2, 3, 4), keepdims=True)), shape)

    def published_trunk(self) -> str | None:
        return "trunk" if self.trunk.is_downloaded else None


@partial(jax.jit, static_argnums=1)
def anchored_views(erp: Array, size: int) -> tuple[Array, Array]:
    """Views that rotate with the scene, and their yaw, as a fraction of the width."""
    turn = jnp.rint(anchor_turn(erp) * SPHERE_SHAPE[1]) / SPHERE_SHAPE[1]
    return sphere.split_views(roll_erp(erp, -turn), size), turn


@jax.jit
def rotated_back(maps: Array, turn: Array) -> Array:
    return roll_erp(maps[..., None], turn)[..., 0]


@partial(jax.jit, static_argnums=2)
def sphere_density(scores: Array, latitudes: Array, viewing: Viewing) -> Array:
    """From the views' scores [..., 16, h, w] to one density, normalised once over the sphere.

    `latitudes` are added to the prior's logarithm, at even steps from the north pole to the south.
    """
    knots = jnp.linspace(-90, 90, len(latitudes))
    shift = jnp.interp(-sphere.row_latitudes(SPHERE_SHAPE[0]), knots, latitudes)
    density = viewing.density(sphere.blend_views(scores, SPHERE_SHAPE))
    return sphere.to_density(density * jnp.exp(shift))
