"""Maps of a video: sampled, smoothed over time, and gathered into segments."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxsal import viewport
from jaxsal.choices import Target
from jaxsal.errors import require
from jaxsal.inference.predictor import Predictor
from jaxsal.io.description import Description
from jaxsal.io.resizing import fit_within
from jaxsal.io.video import Frame, Video

MAP_SIDE = 256
_INPUT_SIDE = 1024  # For models that take any size.
_SLACK = 1e-3  # Seconds: containers round their time stamps.


class Moment(NamedTuple):
    """A frame and the latest density, which is new if the frame `is_sampled`."""

    frame: Frame
    density: np.ndarray
    is_sampled: bool = False
    is_cut: bool = False


class Segment(NamedTuple):
    number: int
    start: float
    end: float
    density: np.ndarray


def moments(
    video: Video,
    found: Description,
    predictor: Predictor,
    *,
    target: Target | None,
    rate: float,
    smoothing: float,
) -> Iterator[Moment]:
    """Every frame. The model sees `rate` frames a second; `smoothing` is a time constant."""
    require(0 < rate <= 1000, f"rate must be above 0 and at most 1000, not {rate}")
    require(0 <= smoothing <= 1e6, f"smoothing must be from 0 to 1,000,000, not {smoothing}")
    shape = fit_within(found.map_shape(), MAP_SIDE)
    due, latest, before = 0.0, None, None
    for frame in video.frames():
        if latest and frame.time < due - _SLACK:
            yield Moment(frame, latest.density)
            continue
        due = (math.floor((frame.time + _SLACK) * rate) + 1) / rate
        shown = predictor.shown(frame.pixels, found, fit_within(found.eye_shape, _INPUT_SIDE))
        density, cut = predictor.density(shown, found, shape, target), False
        if latest and before is not None:
            cut = bool(viewport.is_cut(before, shown))
            elapsed = frame.time - latest.frame.time
            density = np.asarray(viewport.smooth(latest.density, density, elapsed, smoothing, cut))
        latest, before = Moment(frame, density, True, cut), shown
        yield latest


def segments(video: Video, stream: Iterable[Moment], seconds: float) -> Iterator[Segment]:
    """The mean density over each segment's time. Damage drops the segment that it falls in."""
    number, total, now = 0, np.zeros(()), 0.0

    def show(density: np.ndarray, until: float) -> Iterator[Segment]:
        """A frame may be held for longer than a segment."""
        nonlocal number, total, now
        while until >= (end := (number + 1) * seconds) - _SLACK:
            mean = (total + (end - now) * density) / seconds
            yield Segment(number, number * seconds, end, mean.astype(np.float32))
            number, total, now = number + 1, np.zeros(()), end
        total, now = total + max(until - now, 0) * density, max(until, now)

    density = None
    for moment in stream:
        if density is not None:
            yield from show(density, moment.frame.time)
        density = moment.density
    if density is not None:
        yield from show(density, video.end)
        if (length := now - number * seconds) > _SLACK and not video.damage:
            yield Segment(number, number * seconds, now, (total / length).astype(np.float32))
