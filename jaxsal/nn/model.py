"""What a saliency model is."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxsal import sphere
from jaxsal.choices import Projection, Target
from jaxsal.errors import InputError
from jaxsal.image import resize, resize_map, to_float, to_unit_range
from jaxsal.image.checks import checked_pixels, nan_for_bad_pixels
from jaxsal.io.resizing import Shape
from jaxsal.nn.density import finished
from jaxsal.nn.viewing import VIEWING, Viewing
from jaxsal.settings import parse

# Maps by name: the final one first, and then any stages and baselines.
Outputs = dict[str, Array]
# `run(model.method, batch)` is `model.method(batch)`, which prediction compiles on its own.
Runner = Callable[[Callable[[Array], Any], Array], Any]
# From a frame's time in seconds, its pixels and its map as a still, to its map in the video.
Follower = Callable[[float, np.ndarray, np.ndarray], np.ndarray]

_VIEW_SIZE, _FACE_SIZE, _GAZE_SCALE = 384, 96, 35


@dataclasses.dataclass(frozen=True)
class _NoSettings:
    input_size: tuple[int, int] = (288, 384)


class Model(nnx.Module):
    """A Flax module from images to densities. Subclass it, write `forward`, and `register` it.

    A subclass is built as `Class(settings, dtype=..., rngs=...)`, and keeps `self.settings`. All
    other methods have defaults, which it may override to do better.

    Attributes:
        Settings: the frozen dataclass of its settings. Its `input_size`, if it has one, is the
            (height, width) that images are resized to.
        projection: "sphere" if `forward` takes equirectangular panoramas, and otherwise "flat".
        extra_metrics: the names of metrics that its evaluation adds to the usual ones.
        frame_rate, smoothing: in a video, how many frames a second it sees by default, and the time
            constant of its maps' running average.
        sphere_still_seconds: in a 360° video, for how long one frame's still map serves later ones.
        training_images: fingerprints of the images that it learned from.
        validation_images: the same of those that chose its epoch.
    """

    Settings: ClassVar[Any] = _NoSettings
    projection: ClassVar[Projection] = "flat"
    extra_metrics: ClassVar[tuple[str, ...]] = ()
    frame_rate: ClassVar[float] = 1.0
    smoothing: ClassVar[float] = 1.0
    sphere_still_seconds: ClassVar[float] = 0.0
    family: ClassVar[str] = ""
    # Whether its maps must be stretched to [0, 1] before a cube's are fused.
    has_any_scale: ClassVar[bool] = True
    # Options for `jax.jit`, or None for methods that are called as they are.
    compiler_options: ClassVar[Mapping[str, Any] | None] = {}
    settings: Any
    training_images: bytes = b""
    validation_images: bytes = b""
    label: str = ""

    def forward(self, images: Array) -> Array:
        """From RGB [n, height, width, 3] in [0, 1], as `fitted` leaves it, to maps [n, h, w].

        The maps may have any size and scale, but no negative values.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method forward(images)")

    def __call__(self, images: ArrayLike) -> Array:
        """From RGB [..., h, w, 3] of any size, in 8 bits or in [0, 1], to densities [..., h, w]."""
        return self.densities(checked_pixels(images), directly, self.projection)

    def densities(
        self, images: Any, run: Runner, projection: Projection, target: Target | None = None
    ) -> Array:
        """`__call__` for checked pixels, in either projection."""
        batch = jnp.asarray(images).reshape(-1, *images.shape[-3:])
        maps = next(iter(self.outputs(batch, run, projection, target).values()))
        densities = finished(maps, (images.shape[-3], images.shape[-2]), projection)
        if isinstance(batch, jax.core.Tracer):  # Wrong pixels are NaN, which a maximum may drop.
            densities = nan_for_bad_pixels(densities, batch)
        return densities.reshape(images.shape[:-1])

    def outputs(
        self,
        images: Array,
        run: Runner,
        projection: Projection,
        target: Target | None,
        *,
        baselines: bool = False,
    ) -> Outputs:
        if projection == "flat":
            return self.maps(images, run)
        return (self.baseline_maps if baselines else self.sphere_maps)(
            images, run, target or "gaze"
        )

    @property
    def name(self) -> str:
        """What reports call its map."""
        return self.label or self.family or type(self).__name__

    @property
    def input_size(self) -> Shape | None:
        """What an image may be resized to beforehand; None leaves it as it is."""
        return getattr(self.settings, "input_size", None)

    def size_for(self, shape: Shape) -> Shape | None:
        """The same, for a model whose choice depends on the image's `shape`."""
        return self.input_size

    @property
    def sphere_size(self) -> Shape:
        """The same for a panorama."""
        own = self.input_size if self.projection == "sphere" else None
        return own or (2 * _VIEW_SIZE, 4 * _VIEW_SIZE)

    @property
    def is_compiled(self) -> bool:
        """Whether all of it is JAX, with no user's function that takes images in turn."""
        return self.compiler_options is not None

    @property
    def takes_target(self) -> bool:
        """False once it has learned a latitude prior from panoramas of its own."""
        return self.projection == "flat"

    def viewing(self, target: Target) -> Viewing:
        """How its attention spreads on the sphere."""
        return VIEWING[target]

    def fitted(self, images: Array) -> Array:
        """Images [n, height, width, 3] as `forward` takes them."""
        size = self.size_for((images.shape[-3], images.shape[-2]))
        return sized(images, size) if size else images

    def maps(self, images: Array, run: Runner) -> Outputs:
        """The maps of flat images [n, height, width, 3]."""
        return {self.name: run(self.forward, self.fitted(images))}

    def sphere_maps(self, panoramas: Array, run: Runner, target: Target) -> Outputs:
        """The maps of panoramas. A flat model's are those of 30 cube faces, under a fixed prior."""
        if self.projection == "sphere":
            return self.maps(panoramas, run)
        shape = 2 * _FACE_SIZE, 4 * _FACE_SIZE
        faces = self.cube_maps(panoramas, run, _VIEW_SIZE, _FACE_SIZE, jointly=True)
        gaze = sphere.latitude_prior(shape, scale=_GAZE_SCALE)
        prior = self.viewing(target).prior(shape) if target == "head" else gaze
        fused = sphere.fuse_cubes(faces, shape, "weighted") * prior
        return {self.name: fused, "latitude_prior": jnp.broadcast_to(prior, fused.shape)}

    def baseline_maps(self, panoramas: Array, run: Runner, target: Target) -> Outputs:
        """`sphere_maps` for a report, which may add baselines that cost time."""
        return self.sphere_maps(panoramas, run, target)

    def cube_maps(
        self, panoramas: Array, run: Runner, view_size: int, size: int, *, jointly: bool
    ) -> Array:
        """Maps [n, 5, 6, size, size] of five turned cubes, each scaled alone or all `jointly`."""
        faces = sphere.turned_cubes(to_float(panoramas), view_size)
        if jointly:
            return self.scene_maps(faces, run, (size, size))
        maps = resize_map(self._of_faces(faces, run), (size, size))
        return to_unit_range(maps) if self.has_any_scale else maps

    def scene_maps(self, faces: Array, run: Runner, shape: Shape) -> Array:
        """Maps of faces [n, 5, 6, s, s, 3] on one scale, and without a centre prior."""
        return sphere.remove_centre_prior(resize_map(self._of_faces(faces, run), shape))

    def new_shot(self, run: Runner, projection: Projection, target: Target | None) -> Follower:
        """A function to call on a shot's frames in turn, which may remember the earlier ones."""
        return lambda time, pixels, still: still

    def published_trunk(self) -> str | None:
        """The path to a trunk that an exported file may leave out, since it can be downloaded."""
        return None

    def write_onnx(self, path: Path, projection: Projection, target: Target | None) -> None:
        """Write a file from float32 RGB [n, height, width, 3] to densities [n, height, width]."""
        raise InputError(f"{self.name} has no ONNX form; lite, best and runs tuned from them do")

    def attach(self, base: "Model | None") -> None:
        """Take the base model that the user named, if this model runs over another."""

    def describe(self) -> dict[str, Any]:
        """All that `rebuilt` needs, for JSON."""
        return {"settings": dataclasses.asdict(self.settings)}

    @classmethod
    def rebuilt(cls, about: Mapping[str, Any], dtype: DTypeLike, **parts: Any) -> Self:
        build: Any = cls
        return build(parse(cls.Settings, about["settings"]), **parts, dtype=dtype, rngs=nnx.Rngs(0))

    def _of_faces(self, faces: Array, run: Runner) -> Array:
        maps = next(iter(self.maps(faces.reshape(-1, *faces.shape[-3:]), run).values()))
        return maps.reshape(faces.shape[:-3] + maps.shape[1:])


def directly(method: Callable[[Array], Any], batch: Array) -> Any:
    """The plainest `Runner`. Pixels stay in 8 bits up to here, which is faster."""
    return method(batch if jnp.issubdtype(batch.dtype, jnp.floating) else to_float(batch))


def sized(images: Array, shape: Shape) -> Array:
    return images if images.shape[-3:-1] == tuple(shape) else resize(to_float(images), shape)
