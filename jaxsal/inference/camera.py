"""A virtual camera that follows a video's attention: a crop's window, or a view of the sphere."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jax import Array
from scipy.ndimage import gaussian_filter1d

from jaxsal import viewport
from jaxsal.inference.video import Moment

STEP, _EASING, _FINE = 0.2, 0.35, 0.01  # Seconds.


class Operator(NamedTuple):
    """How a camera rates its places on a map, and the `viewport.steady_path` options for them."""

    rate: Callable[[np.ndarray], Array]
    reach: tuple[int, ...]
    cost: tuple[float, ...]
    wraps: bool = False


def followed(stream: Iterable[Moment], operators: Sequence[Operator]) -> list[np.ndarray]:
    """Each operator's place in each frame, in cells, chosen once the whole video has been seen."""
    frames, steps, cuts = array("d"), list[float](), list[bool]()
    scores: list[list[np.ndarray]] = [[] for _ in operators]
    for frame, density, _, is_cut in stream:
        frames.extend([] if frame.is_repeat else [frame.time])
        while is_cut or not steps or frame.time >= steps[-1] + STEP - 1e-3:
            steps.append(frame.time if is_cut or not steps else steps[-1] + STEP)
            cuts.append(is_cut)
            for kept, operator in zip(scores, operators, strict=True):
                kept.append(np.asarray(operator.rate(density)))
            is_cut = False

    paths = []
    for kept, (_, reach, cost, wraps) in zip(scores, operators, strict=True):
        options = {"reach": reach, "cost": np.array(cost), "wraps": wraps}
        cells = np.array(viewport.steady_path(np.array(kept), np.array(cuts), **options), float)
        if wraps:
            cells[:, -1] = np.unwrap(cells[:, -1], period=kept[0].shape[-1])
        paths.append(_eased(cells, np.array(steps), np.flatnonzero(cuts), np.array(frames)))
    return paths


def _eased(
    cells: np.ndarray, steps: np.ndarray, cuts: np.ndarray, frames: np.ndarray
) -> np.ndarray:
    """From steps to frames, a shot at a time. Smoothing never raises the top speed."""
    shots = np.split(frames, np.searchsorted(frames, steps[cuts]))
    parts = []
    for own, times, shot in zip(np.split(cells, cuts), np.split(steps, cuts), shots, strict=True):
        fine = np.arange(times[0], times[-1] + 2 * STEP, _FINE)
        smooth = (
            gaussian_filter1d(np.interp(fine, times, axis), _EASING / _FINE, mode="nearest")
            for axis in own.T
        )
        parts.append(np.column_stack([np.interp(shot, fine, axis) for axis in smooth]))
    return np.concatenate(parts)
