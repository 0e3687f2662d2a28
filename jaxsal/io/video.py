"""Reading and writing video through PyAV, a frame at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxsal.errors import InputError, require
from jaxsal.io.files import atomic
from jaxsal.io.images import MAX_PIXELS, Shape

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".mpg", ".mpeg")
_TICKS = 90_000


class Frame(NamedTuple):
    """A decoded frame, `time` seconds after the first. Only `pixels` pays for its colours."""

    time: float
    decoded: Any

    def pixels(self, shape: Shape) -> np.ndarray:
        """Upright 8-bit RGB."""
        turns = round(self.decoded.rotation / 90)
        height, width = shape[::-1] if turns % 2 else shape
        small = self.decoded.reformat(width, height, "rgb24", interpolation="AREA")
        return np.ascontiguousarray(np.rot90(small.to_ndarray(), turns))


class Video:
    """A file's first video stream. After `frames`, `end` is the time reached, and `damage` says
    why that is not the end, if it is not.
    """

    def __init__(self, path: Path):
        self.path, self.end, self.damage = path, 0.0, ""
        with self._opened() as stream:
            require(
                stream.width * stream.height <= MAX_PIXELS,
                f"{path} has more than {MAX_PIXELS:,} pixels a frame",
            )
            self.rate: Fraction = stream.average_rate or stream.guessed_rate or Fraction(25)
            self.duration = _duration(stream)
            first = next(stream.container.decode(stream), None)
            require(first, f"cannot read {path}: it holds no frame")
            shape = stream.height, round(stream.width * (stream.sample_aspect_ratio or 1))
            self.shape: Shape = shape[::-1] if first and round(first.rotation / 90) % 2 else shape

    def frames(self) -> Iterator[Frame]:
        import av

        with self._opened() as stream:
            stream.thread_type, start = "AUTO", None
            try:
                for decoded in stream.container.decode(stream):
                    time = self.end if decoded.time is None else decoded.time
                    start = time if start is None else start
                    self.end = max(self.end, time - start + 1 / self.rate)
                    yield Frame(time - start, decoded)
            except av.FFmpegError as error:
                self.damage = str(error.strerror)
        if self.duration and self.end < self.duration - max(0.25, 3 / float(self.rate)):
            self.damage = self.damage or "the file is cut short"

    def require_whole(self, kept: str) -> None:
        of = f" of {self.duration:.2f} s" if self.duration else ""
        require(
            not self.damage, f"{self.path} stopped at {self.end:.2f} s{of} ({self.damage}); {kept}"
        )

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            import av
        except ImportError:
            raise InputError(
                f"{self.path} needs PyAV: install jaxsal with its video extra"
            ) from None
        try:
            # A playlist under a video's name must not fetch anything.
            with av.open(
                str(self.path.absolute()), options={"protocol_whitelist": "file"}
            ) as container:
                require(container.streams.video, f"{self.path} holds no video")
                yield container.streams.video[0]
        except av.FFmpegError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None


@contextmanager
def video_writer(
    path: Path, shape: Shape, rate: Fraction
) -> Iterator[Callable[[float, np.ndarray], None]]:
    """A function that adds an RGB frame at a time in seconds, to H.264. Both sides must be even."""
    import av

    with atomic(path) as scratch, av.open(str(scratch), "w") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "21"})
        stream.height, stream.width = shape
        stream.codec_context.time_base, last = Fraction(1, _TICKS), -1

        def write(time: float, pixels: np.ndarray) -> None:
            nonlocal last
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = last = max(round(time * _TICKS), last + 1)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())


def _duration(stream: Any) -> float | None:
    """The stream's own, since the sound may last longer. Matroska keeps it in a tag."""
    if stream.container.format.name == "avi" and stream.frames:
        return float(stream.frames * stream.time_base)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    if tag := stream.metadata.get("DURATION"):
        start = float((stream.start_time or 0) * stream.time_base)
        return sum(float(part) * 60**i for i, part in enumerate(tag.split(":")[::-1])) - start
    return None
