"""Reading video through PyAV, a frame at a time."""

import math
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from itertools import chain, islice, pairwise
from pathlib import Path
from threading import get_ident
from typing import Any, NamedTuple, cast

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
_LOOK_AHEAD, _ENOUGH = 120, 3
_LONGEST_HOLD = 3600  # A damaged time stamp must not make work without end.


class Frame(NamedTuple):
    """A decoded frame, `time` seconds after the first, which `is_repeat` while it is held.

    Only its methods pay for its colours, and each gives it upright.
    """

    time: float
    decoded: Any
    tagged: Description
    is_repeat: bool = False

    def pixels(self, shape: Shape) -> np.ndarray:
        """8-bit sRGB."""
        colour = self.tagged.colour
        return mapped(self.rgb(shape, 16), colour) if colour.needs_mapping else self.rgb(shape, 8)

    def rgb(self, shape: Shape, bits: int) -> np.ndarray:
        """In the video's own primaries and transfer function, in 8 or 16 bits."""
        small = self._resized(shape, "rgb24" if bits == 8 else "rgb48le", "AREA")
        return upright(small.to_ndarray(), self.tagged.orientation)

    def planes(self, shape: Shape, kind: str) -> list[np.ndarray]:
        """Luma and chroma in a planar format: untouched, if that and the size are its own."""
        own = self.decoded
        colours = {"dst_colorspace": "ITU709", "dst_color_range": "MPEG"}
        colours = colours if own.format.is_rgb else {"dst_color_range": own.color_range}
        planes = plane_arrays(self._resized(shape, kind, "BICUBIC", **colours))
        return [upright(plane, self.tagged.orientation) for plane in planes]

    def thumbnail(self, shape: Shape) -> np.ndarray:
        """RGB in [0, 1], from sixteen points a pixel, and so cheap enough for every frame."""
        points = self._resized((4 * shape[0], 4 * shape[1]), "rgb24", "POINT").to_ndarray()
        return np.asarray(Image.fromarray(points).reduce(4), np.float32) / 255

    def _resized(self, shape: Shape, kind: str, method: str, **colours: Any) -> Any:
        height, width = displayed_shape(shape, self.tagged.orientation)
        scaler = _scaler(get_ident(), height, width, kind, method)
        return scaler.reformat(self.decoded, width, height, kind, interpolation=method, **colours)


@lru_cache(maxsize=32)
def _scaler(*_key: object) -> Any:
    """Setting one up takes longer than scaling a frame."""
    import av

    return av.video.reformatter.VideoReformatter()


class Video:
    """A file's video stream.

    Attributes:
        tagged: what its metadata says that it is.
        first: its first frame, as PyAV decoded it.
        tick: the unit of its time stamps, in seconds.
        origin, lead: the time at which the file starts, and how much later its pictures do.
        end, damage: after `frames`, the time reached, and why that is not the end, if it is not.
    """

    def __init__(self, path: Path):
        self.name, self.end, self.damage = path, 0.0, ""
        with self.opened() as stream:
            require(
                stream.codec_context.width * stream.codec_context.height <= MAX_PIXELS,
                f"{path} has more than {MAX_PIXELS:,} pixels a frame",
            )
            self.rate: Fraction = stream.guessed_rate or stream.average_rate or Fraction(25)
            self.duration = _duration(stream)
            first = next(_decode(stream), None)
            require(first, f"cannot read {path}: it holds no frame")
            self.first = cast(Any, first)
            self.tagged = _tagged(self.first, stream.sample_aspect_ratio or Fraction(1))
            self.tick: Fraction = stream.time_base
            self.origin = (stream.container.start_time or 0) / 1e6
            self.lead = max((self.first.time or 0) - self.origin, 0)

    def frame_at(self, time: float) -> Frame:
        """The first from that time on, or else the last."""
        for frame in self.distinct_frames():
            if frame.time >= time:
                break
        return frame

    def frames(self) -> Iterator[Frame]:
        """A frame that is held, as in a screen recording, comes again four times a second."""
        step = max(0.25, 1 / float(self.rate))
        for frame, following in pairwise(chain(self.distinct_frames(), [None])):
            assert frame
            yield frame
            until = min(following.time if following else self.end, frame.time + _LONGEST_HOLD)
            for time in np.arange(frame.time // step + 1, until / step - 0.5) * step:
                if time > frame.time + step / 2:
                    yield frame._replace(time=float(time), is_repeat=True)

    def distinct_frames(self) -> Iterator[Frame]:
        import av

        with self.opened() as stream:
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

        with self.opened() as stream:
            shape, last, found = fit_within(self.tagged.shape, 1024), -math.inf, 0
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
                                found += 1
                                yield Image.fromarray(pixels).convert("L")
                                break
                        elif found >= _ENOUGH:  # More of the same shot is not worth its decoding.
                            break

    def require_whole(self, kept: str) -> None:
        of = f" of {self.duration:.2f} s" if self.duration else ""
        require(
            not self.damage, f"{self.name} stopped at {self.end:.2f} s{of} ({self.damage}); {kept}"
        )

    @contextmanager
    def opened(self) -> Iterator[Any]:
        try:
            import av
        except ImportError:
            raise InputError(
                f"{self.name} needs PyAV: install jaxsal with its video extra"
            ) from None
        try:
            # A playlist under a video's name must not fetch anything.
            local = {"protocol_whitelist": "file"}
            with av.open(str(self.name.absolute()), options=local) as file:
                require(file.streams.video, f"{self.name} holds no video")
                yield file.streams.best("video")
        except av.FFmpegError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}") from None


def plane_arrays(picture: Any) -> list[np.ndarray]:
    """A planar picture's own memory, without each line's padding."""
    kind = np.uint16 if picture.format.components[0].bits > 8 else np.uint8
    return [
        np.frombuffer(plane, kind).reshape(plane.height, -1)[:, : plane.width]
        for plane in picture.planes
    ]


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
    packing, flags = struct.unpack_from("2i", data.get("STEREO3D", bytes(8)))
    found = Description(
        displayed_shape((frame.height, round(frame.width * pixel_aspect)), orientation),
        stereo=_STEREO.get(packing),
        is_right_first=bool(flags & 1),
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
