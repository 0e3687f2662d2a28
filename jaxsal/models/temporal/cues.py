"""What a shot has shown so far, as maps that stay with the scene when the camera moves."""

from collections import deque
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsal import viewport
from jaxsal.image import luminance, resize_map, to_float
from jaxsal.io.resizing import Shape
from jaxsal.viewport.motion import own_motion

GAP = 0.2  # Seconds between the two frames whose difference is the motion.
_TIME_CONSTANTS = (0.0, 0.25, 0.7, 2.0)
# The still map, the change and the change for its contrast: what is next to nothing of each.
_FLOORS = (0.03, 0.003, 0.04)
_SPHERE_FRAME = (256, 512)  # Finer motion than this would cost as much as the still map.
LAGS = len(_TIME_CONSTANTS)
CHANNELS = len(_FLOORS) * LAGS + 1


class Shot:
    """Call it on a shot's frames in turn, with their maps as stills, for cues [*grid, CHANNELS].

    The first `LAGS` channels are the logarithms of the still map and of its running averages. The
    last falls from 1 with the time since the cut.
    """

    def __init__(self, grid: Shape, on_sphere: bool):
        self._grid, self._on_sphere = grid, on_sphere
        self._frames = deque[tuple[float, Array]]()
        self._memory = np.zeros((LAGS, len(_FLOORS), *grid), np.float32)
        self._start = self._time = -np.inf

    def __call__(self, time: float, pixels: np.ndarray, still: np.ndarray) -> Array:
        frames = self._frames
        if not frames:
            self._start = time
        frames.append((time, _grey(pixels, self._on_sphere)))
        while len(frames) > 2 and abs(time - GAP - frames[1][0]) <= abs(time - GAP - frames[0][0]):
            frames.popleft()
        elapsed, gap = min(time - self._time, 1e3), max(time - frames[0][0], 1e-3)
        times = np.array([elapsed, gap, time - self._start], np.float32)
        self._memory, cues = _step(
            self._memory, frames[0][1], frames[-1][1], still, times, self._grid, self._on_sphere
        )
        self._time = time
        return cues


@partial(jax.jit, static_argnums=1)
def _grey(pixels: Array, on_sphere: bool) -> Array:
    grey = luminance(to_float(pixels))[..., 0]
    return resize_map(grey, _SPHERE_FRAME, method="area") if on_sphere else grey


@partial(jax.jit, static_argnums=(5, 6))
def _step(
    memory: Array,
    before: Array,
    after: Array,
    still: Array,
    times: Array,
    grid: Shape,
    on_sphere: bool,
) -> tuple[Array, Array]:
    elapsed, gap, age = times
    motion = viewport.camera_motion(before, after, on_sphere=on_sphere)
    still = resize_map(still / still.max().clip(1e-30), grid, method="area") + 1e-9
    now = jnp.vstack(
        [still[None] / still.mean(), own_motion(before, after, motion, grid, on_sphere)]
    )
    past = viewport.follow_camera(memory, motion * (elapsed / gap).clip(0, 2), on_sphere=on_sphere)
    kept = jnp.exp(-elapsed / jnp.array(_TIME_CONSTANTS).clip(1e-9))[:, None, None, None]
    memory = now + kept * jnp.nan_to_num(past - now)
    logs = jnp.log(memory + np.reshape(_FLOORS, (-1, 1, 1))).swapaxes(0, 1)
    logs = logs.at[1:].add(-np.log(_FLOORS[1:]).reshape(-1, 1, 1, 1)).reshape(-1, *grid)
    return memory, jnp.stack([*logs, jnp.full(grid, jnp.exp(-2 * age))], -1)
