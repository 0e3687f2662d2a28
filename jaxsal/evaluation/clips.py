"""Scoring videos: each moment is scored as an image is, and a clip's score is their mean."""

import threading
import warnings
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from jaxsal.choices import MapValues
from jaxsal.data.clips import Clip
from jaxsal.errors import require
from jaxsal.evaluation.scoring import Scores
from jaxsal.evaluation.sources import MapSource
from jaxsal.inference.video import SLACK, Moment, saved_moments
from jaxsal.io import layouts
from jaxsal.io.description import Description
from jaxsal.io.maps import MapFolder
from jaxsal.io.video import Video


def moments_of(clips: Sequence[Any]) -> list[Clip]:
    moments = [moment for clip in clips for moment in clip.moments()]
    require(moments, "no moment of the clips has fixations; are the times in ms?")
    return moments


def held_maps(name: str, stream: Callable[[Video, Description], Iterable[Moment]]) -> MapSource:
    """At each moment, the latest map that the stream has given."""
    lock = threading.Lock()

    @lru_cache(maxsize=2)
    def samples(path: Path, found: Description) -> list[tuple[float, np.ndarray]]:
        video = Video(path)
        made = [(m.frame.time, m.density) for m in stream(video, found) if m.is_sampled]
        video.require_whole("it cannot be scored")
        return made

    def read(moment: Any) -> dict[str, np.ndarray]:
        with lock:
            made = samples(moment.image, moment.found)
        index = max(bisect(made, moment.time + SLACK, key=lambda sample: sample[0]) - 1, 0)
        return {name: layouts.levelled(made[index][1], moment.found)}

    return read


def saved_samples(folder: Path, kind: MapValues) -> MapSource:
    listed = MapFolder(folder)
    return held_maps(
        "predictions", lambda video, found: saved_moments(video, found, listed.of(video.name), kind)
    )


def by_clip(scores: Scores, clips: Sequence[Any]) -> Scores:
    """Moments of one clip are not independent, so intervals and tests must count clips."""
    names, whose = np.unique(scores.images, return_inverse=True)
    with warnings.catch_warnings(action="ignore"):  # A metric that no moment has is NaN.
        values = {
            output: {
                metric: np.array([np.nanmean(each[whose == i]) for i in range(len(names))])
                for metric, each in row.items()
            }
            for output, row in scores.values.items()
        }
    unscored = [clip.name for clip in clips if clip.name not in names]
    return replace(scores, images=names.tolist(), values=values, skipped=scores.skipped + unscored)
