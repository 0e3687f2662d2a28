"""Maps of a video: sampled, smoothed over time, and gathered into segments."""

import math
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsal import viewport
from jaxsal.choices import MapValues, Target
from jaxsal.errors import require
from jaxsal.inference.cuts import Cuts
from jaxsal.inference.predictor import Predictor, checked, posed
from jaxsal.io import layouts
from jaxsal.io.description import Description
from jaxsal.io.resizing import fit_within
from jaxsal.io.samples import read_samples
from jaxsal.io.values import linear
from jaxsal.io.video import Frame, Video
from jaxsal.nn.density import finished

MAP_SIDE = 256
_INPUT_SIDE = 1024  # For models that take any size.
_HELD_FRAMES = 32  # While a batch fills.
SLACK = 1e-3  # Seconds: containers round their time stamps.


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


def sampled(video: Video, rate: float) -> Iterator[tuple[Frame, bool, bool]]:
    """Every frame, whether a model is to see it, and whether it starts a new shot."""
    require(0 < rate <= 1000, f"rate must be above 0 and at most 1000, not {rate}")
    due, cuts = 0.0, Cuts()
    for frame in video.frames():
        is_cut = not frame.is_repeat and cuts(frame)
        if is_sampled := is_cut or frame.time >= due - SLACK:
            due = (math.floor((frame.time + SLACK) * rate) + 1) / rate
        yield frame, is_sampled, is_cut


def shown_to(predictor: Predictor, frame: Frame, found: Description) -> np.ndarray:
    return predictor.shown(frame.pixels, found, fit_within(found.eye_shape, _INPUT_SIDE))


def moments(
    video: Video,
    found: Description,
    predictor: Predictor,
    *,
    target: Target | None,
    rate: float | None = None,
    smoothing: float | None = None,
) -> Iterator[Moment]:
    """Every frame. The model sees `rate` frames a second; `smoothing` is a time constant."""
    model, shape = predictor.model, fit_within(found.map_shape(), MAP_SIDE)
    smoothing = model.smoothing if smoothing is None else smoothing
    require(0 <= smoothing <= 1e6, f"smoothing must be from 0 to 1,000,000, not {smoothing}")
    frames, latest = sampled(video, model.frame_rate if rate is None else rate), None
    for frame, is_cut, seen in _with_stills(frames, found, predictor.for_many(), target):
        if latest and not seen:
            yield Moment(frame, latest.density)
            continue
        if is_cut or not latest:
            follow, latest = model.new_shot(predictor.run, found.projection, target), None
        density = posed(follow(frame.time, *seen), found, shape)
        if latest and smoothing:
            elapsed = frame.time - latest.frame.time
            density = np.asarray(viewport.smooth(latest.density, density, elapsed, smoothing))
        yield (latest := Moment(frame, density, True, is_cut))


def _with_stills(
    frames: Iterable[tuple[Frame, bool, bool]],
    found: Description,
    predictor: Predictor,
    target: Target | None,
) -> Iterator[tuple[Frame, bool, tuple[np.ndarray, ...]]]:
    """Each frame, whether it starts a shot and, if it is sampled, its pixels and still map."""
    lasts, until = predictor.model.sphere_still_seconds * (found.projection == "sphere"), -math.inf
    for group in batched(frames, 1 if predictor.batch_size == 1 else _HELD_FRAMES):
        shown, fresh = {}, {}
        for index, (frame, is_sampled, is_cut) in enumerate(group):
            if is_sampled:
                shown[index] = shown_to(predictor, frame, found)
                if is_cut or frame.time >= until:
                    fresh[index], until = shown[index], frame.time + lasts
        maps = iter(predictor.each(list(fresh.values()), found.projection, target))
        for index, (frame, is_sampled, is_cut) in enumerate(group):
            if index in fresh:
                still = next(iter(checked(next(maps)).values()))
            yield frame, is_cut, (shown[index], still) if is_sampled else ()


def saved_moments(
    video: Video, found: Description, path: Path, kind: MapValues
) -> Iterator[Moment]:
    """The same from maps that were saved, each of which holds until the next."""
    (maps, times, cuts), shape = read_samples(path), fit_within(found.map_shape(), MAP_SIDE)
    if video.duration:
        spacing = np.diff(times, prepend=0).max()
        require(
            video.duration - 2 * spacing - 1 <= times[-1] <= video.duration + 1 or len(times) == 1,
            f"{path} has maps up to {times[-1]:g} s, and {video.name} lasts {video.duration:.1f} s",
        )
    latest = -1
    for frame in video.frames():
        index = max(int(np.searchsorted(times, frame.time + SLACK)) - 1, 0)
        if index > latest:
            values = np.array(maps[index], np.float32)
            require((values < np.inf).all(), f"{path} holds NaN or infinite values")
            values = layouts.unpacked_map(linear(values, kind, path), found, shape)
            density = finished(values, shape, found.projection, layouts.covered(found, shape))
        is_cut = latest >= 0 and bool(cuts[latest + 1 : index + 1].any())
        yield Moment(frame, density, index > latest, is_cut)
        latest = index


def segments(video: Video, stream: Iterable[Moment], seconds: float) -> Iterator[Segment]:
    """The mean density over each segment's time. Damage drops the segment that it falls in."""
    number, total, now = 0, np.zeros(()), 0.0

    def show(density: np.ndarray, until: float) -> Iterator[Segment]:
        """A frame may be held for longer than a segment."""
        nonlocal number, total, now
        while until >= (end := (number + 1) * seconds) - SLACK:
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
        if (length := now - number * seconds) > SLACK and not video.damage:
            yield Segment(number, number * seconds, now, (total / length).astype(np.float32))
