"""Maps of a video: sampled, smoothed over time, and gathered into segments."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxsal import viewport
from jaxsal.inference.framing import Framing
from jaxsal.inference.predictor import Predictor
from jaxsal.io.images import fit_within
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
    video: Video, predictor: Predictor, framing: Framing, *, rate: float = 1, smoothing: float = 1
) -> Iterator[Moment]:
    """Every frame. The model sees `rate` frames a second; `smoothing` is a time constant."""
    framing = framing._replace(shape=fit_within(video.shape, MAP_SIDE))
    shape = predictor.input_shape or fit_within(video.shape, _INPUT_SIDE)
    due, latest, shown = 0.0, None, None
    for frame in video.frames():
        if latest and frame.time < due - _SLACK:
            yield Moment(frame, latest.density)
            continue
        due = (math.floor((frame.time + _SLACK) * rate) + 1) / rate
        pixels = frame.pixels(shape)
        density = framing.density(predictor.maps(pixels)[predictor.outputs[0]])
        cut = False
        if latest:
            cut = bool(viewport.is_cut(shown, pixels))
            elapsed = frame.time - latest.frame.time
            density = np.asarray(viewport.smooth(latest.density, density, elapsed, smoothing, cut))
        latest, shown = Moment(frame, density, True, cut), pixels
        yield latest


def segments(video: Video, stream: Iterable[Moment], seconds: float) -> Iterator[Segment]:
    """The mean density over each segment's frames. Damage drops the segment that it falls in."""
    number, total, count = 0, np.zeros(()), 0
    for moment in stream:
        while moment.frame.time >= (number + 1) * seconds - _SLACK:
            # A segment shorter than a frame has none of its own.
            density = total / count if count else moment.density
            yield Segment(
                number, number * seconds, (number + 1) * seconds, density.astype(np.float32)
            )
            number, total, count = number + 1, np.zeros(()), 0
        total, count = total + moment.density, count + 1
    if count and (not video.damage or video.end >= (number + 1) * seconds - _SLACK):
        yield Segment(number, number * seconds, video.end, (total / count).astype(np.float32))
