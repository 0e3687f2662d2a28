"""Composed spheres: flat photographs and their human maps, laid side by side around a viewer.

They stand in for labelled panoramas, which are few. Their truth has no latitude prior.
"""

from collections.abc import Sequence
from pathlib import Path

import imageio.v3 as iio
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tqdm import trange

from jaxsal import sphere
from jaxsal.data.example import Example
from jaxsal.data.folder import read_set
from jaxsal.image.windows import border_window
from jaxsal.io.cache import claim, make_once
from jaxsal.io.describing import Asked
from jaxsal.io.files import digest
from jaxsal.io.pictures import write_map

_SHAPE, _PHOTO, _FOV = (448, 896), (224, 298), 100
_PLACES = [
    *((yaw, 0) for yaw in range(0, 360, 60)),
    *((yaw, pitch) for yaw in range(0, 360, 90) for pitch in (-55, 55)),
]
# People in a headset spread their gaze more than at a screen: by degrees, and to anywhere at all.
_BLUR, _ANYWHERE = 3.0, 0.5


def composed_spheres(photos: Sequence[Example], count: int, split: str = "train") -> list[Example]:
    """`count` spheres for training, or a tenth as many, written into the cache on first use."""
    count = count if split == "train" else -(-count // 10)

    def write(folder: Path) -> None:
        rng = np.random.default_rng(0)
        (folder / "images").mkdir(parents=True)
        for index in trange(count, desc="composing", leave=False, disable=None):
            chosen = [photos[int(i)] for i in rng.integers(len(photos), size=len(_PLACES))]
            angles = _PLACES + rng.uniform(-5, 5, (len(_PLACES), 2)) + (rng.uniform(0, 360), 0)
            whole = np.asarray(_compose(np.stack([_layers(photo) for photo in chosen]), angles))
            truth = np.asarray(sphere.blur(whole[::4, ::4, 3:], _BLUR))[..., 0]
            iio.imwrite(
                folder / f"images/{index}.jpg", np.rint(whole[..., :3]).astype(np.uint8), quality=95
            )
            write_map(folder / f"maps/{index}.png", _ANYWHERE + (1 - _ANYWHERE) * truth)

    name = digest(Path(__file__), count, [photo.checksum for photo in photos])
    root = make_once(claim(f"composed/{name}"), write)
    return list(read_set(root, "all", Asked("sphere", "mono"), 0))


def _layers(photo: Example) -> np.ndarray:
    """RGB, and the truth at a mean of 1."""
    truth = photo.truth(_PHOTO)
    return np.dstack([photo.pixels(_PHOTO), truth / (truth.mean() or 1)])


@jax.jit
def _compose(photos: Array, angles: Array) -> Array:
    """Each pixel comes from the photograph in which it is the most central."""

    def lay(whole: Array, item: tuple[Array, Array]) -> tuple[Array, None]:
        photo, (yaw, pitch) = jnp.dstack([item[0], border_window(*_PHOTO)]), item[1]
        laid = sphere.view_to_erp(photo, _SHAPE, fov=_FOV, yaw=yaw, pitch=pitch, antialias=False)
        return jnp.where(laid[..., -1:] > whole[..., -1:], laid, whole), None

    return jax.lax.scan(lay, jnp.zeros((*_SHAPE, 5)), (photos, angles))[0][..., :-1]
