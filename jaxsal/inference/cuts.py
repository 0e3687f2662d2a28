"""Finding the very frame at which a new shot starts."""

from collections import deque

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsal import viewport
from jaxsal.image import luminance
from jaxsal.io.video import Frame

_THUMBNAIL = (36, 64)
# Mean changes of RGB in [0, 1]: the least that a cut makes, and how far it must stand out.
_LEAST_CHANGE, _SPIKE, _MEMORY = 0.05, 2.5, 6


class Cuts:
    """Call it on each frame in turn. A cut is a sudden change that no camera's motion explains."""

    def __init__(self) -> None:
        self._before: np.ndarray | None = None
        self._changes = deque([0.0], _MEMORY)

    def __call__(self, frame: Frame) -> bool:
        now = frame.thumbnail(_THUMBNAIL)
        before, self._before = self._before, now
        if before is None:
            return False
        change, usual = float(np.abs(now - before).mean()), max(self._changes)
        is_cut = False
        if change > _LEAST_CHANGE:
            change, is_other = map(float, _unexplained(before, now))
            is_cut = change > max(_LEAST_CHANGE, (1.2 if is_other else _SPIKE) * usual)
        if not is_cut:
            self._changes.append(change)
        return is_cut


@jax.jit
def _unexplained(before: Array, after: Array) -> tuple[Array, Array]:
    motion = viewport.camera_motion(luminance(before)[..., 0], luminance(after)[..., 0])
    moved = jnp.moveaxis(viewport.follow_camera(jnp.moveaxis(before, -1, 0), motion), 0, -1)
    whole = jnp.where(jnp.isnan(moved), after, moved).clip(0, 1)
    return jnp.nanmean(jnp.abs(after - moved)), viewport.is_cut(whole, after)
