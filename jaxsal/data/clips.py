"""A video and its timed fixations, as an example for any one of its moments."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from jaxsal.data.example import Example
from jaxsal.io.files import digest
from jaxsal.io.video import Video

# Before the first of these times, in seconds, people still look where the experiment told them to.
_FIRST, _STEP, _REACH = 0.6, 0.1, 0.05
_LEAST_FIXATIONS = 8


@dataclass(frozen=True, eq=False)
class Clip(Example):
    """An `Example` whose `image` is a video, and whose `fixations` are those at `time`.

    Attributes:
        gaze: all the fixations, [n, 5]: x, y, observer, and when each starts and ends, in seconds.
        time: the moment that this stands for.
        least: how many fixations a moment needs in order to count.
    """

    gaze: np.ndarray = field(default_factory=lambda: np.empty((0, 5)))
    time: float = 0
    least: int = _LEAST_FIXATIONS

    @classmethod
    def of(cls, still: Example, spans: np.ndarray) -> "Clip":
        """The middle of a clip, from an example with all its fixations and their spans [n, 2]."""
        whose = np.zeros(len(spans)) if still.observers is None else still.observers
        clip = cls(**vars(still), gaze=np.column_stack([still.fixations, whose, spans]))
        if not len(spans):
            return clip
        # A study of few people never has eight at once.
        usual = np.median([len(clip.at(time).fixations) for time in clip._times()[::10]] or [1])
        least = int(np.clip(usual // 2, 1, _LEAST_FIXATIONS))
        return replace(clip, least=least).at(float(np.median(spans)))

    def at(self, time: float, reach: float = _REACH) -> Self:
        """With the fixations that last into the `reach` on either side of this time."""
        now = self.gaze[(self.gaze[:, 3] <= time + reach) & (self.gaze[:, 4] >= time - reach)]
        observers = None if self.observers is None else now[:, 2].astype(np.int32)
        return replace(self, time=time, fixations=now[:, :2], observers=observers)

    def moments(self) -> list[Self]:
        """Those that are scored."""
        end = Video(self.image).duration or np.inf
        each = (self.at(time) for time in self._times() if time < end)
        return [moment for moment in each if moment.is_scored]

    @property
    def is_scored(self) -> bool:
        return self.time >= _FIRST and len(self.fixations) >= self.least

    @property
    def is_labelled(self) -> bool:
        return bool(len(self.gaze))

    @property
    def checksum(self) -> str:
        return digest(self.image, self.sigma, self.gaze.tobytes(), self.stored)

    def _times(self) -> list[float]:
        return np.arange(_FIRST, self.gaze[:, 4].max(), _STEP).round(3).tolist()

    def _picture(self) -> Any:
        return Video(self.image).frame_at(self.time)
