"""Reading and writing video through PyAV, a frame at a time."""

import math
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jaxsal.errors import InputError, require
from jaxsal.io.colour import Colour, mapped
from jaxsal.io.description import (
    HALF_SPHERE,
    Coverage,
    Description,
    Stereo,
    displayed_shape,
    upright,
)
from jaxsal.io.images import MAX_PIXELS
from jaxsal.io.resizing import Shape, fit_within

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
    *(".wmv", ".flv", ".3gp", ".ogv", ".mxf", ".y4m"),
)
# Without B-frames, since MP4 gets the length wrong with them where frames are unevenly spaced.
_X264 = {"preset": "veryfast", "crf": "21", "bf": "0"}
_TICKS, _BT709, _LIMITED_RANGE = 90_000, 1, 1
# By the signs of the display matrix's a, b, c and d.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
# FFmpeg's AVStereo3DType. A container that says "2D" may only not know better.
_STEREO: dict[int, Stereo] = {1: "left-right", 2: "top-bottom", 5: "left-right"}
_EQUIRECTANGULAR, _CUBEMAP, _TILE, _HALF, _RECTILINEAR = range(5)
# In formats whose clock may restart, a longer gap between frames is such a restart.
_LONGEST_GAP = 10
_LOOK_AHEAD = 120
_LONGEST_HOLD = 3600  # A damaged time stamp must not make work without end.


class Frame(NamedTuple):
    """A decoded frame, `time` seconds after the first. Only `pixels` pays for its colours."""

    time: float
    decoded: Any
    tagged: Description

    def pixels(self, shape: Shape) -> np.ndarray:
        """Upright 8-bit sRGB."""
        colour, orientation = self.tagged.colour, self.tagged.orientation
        height, width = displayed_shape(shape, orientation)
        depth = "rgb48le" if colour.needs_mapping else "rgb24"
        small = self.decoded.reformat(width, height, depth, interpolation="AREA").to_ndarray()
        return upright(mapped(small, colour) if colour.needs_mapping else small, orientation)


class Video:
    """A file's video stream.

    Attributes:
        tagged: what its metadata says that it is.
        end, damage: after `frames`, the time reached, and why that is not the end, if it is not.
    """

    def __init__(self, path: Path):
        self.name, self.end, self.damage = path, 0.0, ""
        with self._opened() as stream:
            require(
                stream.codec_context.width * stream.codec_context.height <= MAX_PIXELS,
                f"{path} has more than {MAX_PIXELS:,} pixels a frame",
            )
            self.rate: Fraction = stream.guessed_rate or stream.average_rate or Fraction(25)
            self.duration = _duration(stream)
            first = next(_decode(stream), None)
            require(first, f"cannot read {path}: it holds no frame")
            self.tagged = _tagged(first, stream.sample_aspect_ratio or Fraction(1))

    def frames(self) -> Iterator[Frame]:
        """A frame that is held, as in a screen recording, comes again four times a second."""
        step = max(0.25, 1 / float(self.rate))
        for frame, following in pairwise(chain(self._decoded(), [None])):
            assert frame
            yield frame
            until = min(following.time if following else self.end, frame.time + _LONGEST_HOLD)
            for time in np.arange(frame.time // step + 1, until / step - 0.5) * step:
                if time > frame.time + step / 2:
                    yield frame._replace(time=float(time))

    def _decoded(self) -> Iterator[Frame]:
        import av

        with self._opened() as stream:
            may_restart = stream.container.format.flags & av.format.Flags.ts_discont.value
            stream.codec_context.thread_type = "AUTO"
            start, time, count, self.end = None, 0.0, 0, 0.0
            try:
                for decoded in _decode(stream):
                    count += 1
                    start = decoded.time if start is None else start
                    last, time = time, self.end if decoded.time is None else decoded.time - start
                    if may_restart and not last <= time < self.end + _LONGEST_GAP:
                        start, time = start + time - self.end, self.end
                    shown = float(decoded.duration * stream.time_base or 1 / self.rate)
                    self.end = max(self.end, time + shown)
                    yield Frame(time, decoded, self.tagged)
            except av.FFmpegError as error:
                self.damage = str(error.strerror)
            early = (self.duration or 0) - self.end
            if early > max(0.25, 3 / float(self.rate)) and not (may_restart or self.damage):
                is_whole = count >= stream.frames > 0 or _is_whole_matroska(self.name)
                self.end += early * is_whole  # Then its last frame is held.
                self.damage = "" if is_whole else "the file is cut short"
            require(count, f"cannot read {self.name}: {self.damage or 'it holds no frame'}")

    def samples(self) -> Iterator[Image.Image]:
        """Grey frames from across the film, to judge its projection by. The first may be blank."""
        import av

        with self._opened() as stream:
            shape, last = fit_within(self.tagged.shape, 1024), -math.inf
            for share in (0, 0.2, 0.4, 0.6, 0.8) if self.duration else (0,):
                with suppress(av.FFmpegError):
                    if share:
                        ticks = share * (self.duration or 0) / stream.time_base
                        stream.container.seek((stream.start_time or 0) + int(ticks), stream=stream)
                    # Seeking finds a key frame, which may be blank, or the one before again.
                    for decoded in islice(_decode(stream), _LOOK_AHEAD):
                        if (decoded.time or 0) > last:
                            last = (decoded.time or 0) + 0.3
                            pixels = Frame(0, decoded, self.tagged).pixels(shape)
                            if np.ptp(pixels[::4, ::4, 1]) > 24:
                                yield Image.fromarray(pixels).convert("L")
                                break

    def require_whole(self, kept: str) -> None:
        of = f" of {self.duration:.2f} s" if self.duration else ""
        require(
            not self.damage, f"{self.name} stopped at {self.end:.2f} s{of} ({self.damage}); {kept}"
        )

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            import av
        except ImportError:
            raise InputError(
                f"{self.name} needs PyAV: install jaxsal with its video extra"
            ) from None
        try:
            # A playlist under a video's name must not fetch anything.
            local = {"protocol_whitelist": "file"}
            # Tags in any encoding, which later versions allow by themselves.
            lenient: Any = (
                {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
            )
            with av.open(str(self.name.absolute()), options=local, **lenient) as file:
                require(file.streams.video, f"{self.name} holds no video")
                yield file.streams.best("video")
        except av.FFmpegError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}") from None


@contextmanager
def video_writer(
    path: Path, shape: Shape, rate: Fraction
) -> Iterator[Callable[[float, np.ndarray], None]]:
    """A function that adds an RGB frame at a time in seconds, to H.264. Both sides must be even."""
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, options=_X264)
        codec, last = stream.codec_context, -1
        codec.height, codec.width = shape
        codec.time_base, codec.color_range = Fraction(1, _TICKS), _LIMITED_RANGE
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709

        def write(time: float, pixels: np.ndarray) -> None:
            nonlocal last
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
            )
            frame.pts = last = max(round(time * _TICKS), last + 1)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())


def _decode(stream: Any) -> Iterator[Any]:
    # An empty packet repeats a frame, but would tell the decoder that the stream is over.
    for packet in stream.container.demux(stream):
        if packet.size or packet.pts is None:
            yield from packet.decode()


def _is_whole_matroska(path: Path) -> bool:
    """Whether the file is as long as its Segment element says, in the eight bytes after its ID."""
    with path.open("rb") as file:
        found = re.match(
            rb"\x1a\x45\xdf\xa3.+?\x18\x53\x80\x67\x01(.{7})", file.read(256), re.DOTALL
        )
    return bool(found and found.end() + int.from_bytes(found[1]) <= path.stat().st_size)


def _tagged(frame: Any, pixel_aspect: Fraction) -> Description:
    """From the structures that FFmpeg attaches to a frame."""
    data = {kind.name: bytes(value) for kind, value in frame.side_data.items()}
    a, b, _, c, d = struct.unpack_from("5i", data.get("DISPLAYMATRIX", bytes(20)))
    signs = np.rint(np.divide((a, b, c, d), math.sqrt(2) * max(abs(a), abs(b), 1) * 0.99))
    orientation = _ORIENTATIONS.get(tuple(signs), 1)
    found = Description(
        displayed_shape((frame.height, round(frame.width * pixel_aspect)), orientation),
        stereo=_STEREO.get(struct.unpack_from("i", data.get("STEREO3D", bytes(4)))[0]),
        orientation=orientation,
        colour=Colour(b"", frame.color_primaries, frame.color_trc),
    )
    if "SPHERICAL" not in data:
        return found
    kind, yaw, pitch, roll, *bounds, padding = struct.unpack_from("4i5I", data["SPHERICAL"])
    left, top, right, bottom = (round(bound / 2**32, 6) for bound in bounds)
    found = replace(found, pose=(yaw / 2**16, pitch / 2**16, roll / 2**16), reason="metadata")
    if kind in (_EQUIRECTANGULAR, _TILE, _HALF):
        coverage = Coverage(left, top, 1 - left - right, 1 - top - bottom)
        return replace(found, layout="sphere", coverage=HALF_SPHERE if kind == _HALF else coverage)
    if kind == _CUBEMAP:
        return replace(found, layout="cubemap", padding=padding)
    doubt = "its metadata names a fisheye or other projection that is not read"
    return replace(found, layout="flat", doubt="" if kind == _RECTILINEAR else doubt)


def _duration(stream: Any) -> float | None:
    """The stream's own, since the sound may last longer. Matroska keeps it in a tag."""
    if stream.container.format.name == "avi" and stream.frames:
        return float(stream.frames * stream.time_base)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    with suppress(KeyError, ValueError):
        parts = stream.metadata["DURATION"].split(":")[::-1]
        start = float((stream.start_time or 0) * stream.time_base)
        return sum(float(part) * 60**i for i, part in enumerate(parts)) - start
    return None
