"""Writing a film that is made from a video, with that video's sound, timing and colour tags."""

import ctypes
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from heapq import merge
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from jaxsal.errors import InputError
from jaxsal.io.resizing import Shape
from jaxsal.io.video import Frame, Video, plane_arrays

ENCODERS = {"h264": "libx264", "hevc": "libx265"}
# For films that are looked at or edited further, where time matters more than size.
QUICK = {"preset": "veryfast", "crf": "19", "bf": "0"}
_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_BT709, _LIMITED_RANGE = 1, 1
_PLAYABLE_SOUND = ("aac", "mp3", "ac3", "eac3", "opus", "flac", "alac")
_REGION = np.dtype(
    [(name, "i4") for name in ["size", "top", "bottom", "left", "right", "offset", "range"]]
)


class Film:
    """An open MP4 file, from `film_writer`.

    Attributes:
        format: the name of its pixels' format, which is 4:2:0 in 8 or 10 bits.
    """

    def __init__(self, stream: Any, video: Video, sound: Iterator[tuple[float, list[Any]]]):
        self._stream, self._video, self._sound = stream, video, sound
        self.format = stream.codec_context.pix_fmt
        self._tick, self._heard = -1, -math.inf
        self._canvas: Any = None

    def add_rgb(self, frame: Frame, pixels: np.ndarray) -> None:
        """RGB of the film's size, in 8 or 16 bits, to be shown when `frame` is."""
        import av

        codec = self._stream.codec_context
        rgb = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.itemsize == 1 else "rgb48le")
        rgb.colorspace = codec.colorspace  # The matrix to convert by.
        self._add(frame, rgb.reformat(format=self.format, dst_color_range=codec.color_range or 1))

    def add_planes(self, frame: Frame, planes: Sequence[np.ndarray]) -> None:
        """The same for `Frame.planes`."""
        self._canvas = self._canvas or self._blank()
        for target, plane in zip(plane_arrays(self._canvas), planes, strict=True):
            target[...] = plane
        self._add(frame, self._canvas)

    def set_offsets(self, offsets: np.ndarray, side: int) -> None:
        """Offsets of QP for squares of `side` pixels, for the planes that are added from now on."""
        self._canvas = self._canvas or self._with_regions(offsets.size)
        regions, (rows, columns) = (
            np.zeros(offsets.shape, _REGION),
            side * np.indices(offsets.shape),
        )
        regions["size"], regions["top"], regions["left"] = _REGION.itemsize, rows, columns
        regions["bottom"], regions["right"] = rows + side, columns + side
        regions["offset"], regions["range"] = offsets, 51 if self.format == "yuv420p" else 63
        attached = self._canvas.side_data["REGIONS_OF_INTEREST"]
        assert attached.buffer_size == regions.nbytes
        ctypes.memmove(attached.buffer_ptr, regions.tobytes(), regions.nbytes)

    def finish(self) -> None:
        self._mux(self._stream.encode())
        self._play(self._video.lead + self._video.end if self._video.damage else math.inf)

    def _blank(self) -> Any:
        import av

        codec = self._stream.codec_context
        return av.VideoFrame(codec.width, codec.height, self.format)

    def _with_regions(self, count: int) -> Any:
        """PyAV can attach regions to a frame only by a filter, so one frame is used for all."""
        import av.filter

        graph, blank = av.filter.Graph(), self._blank()
        source = graph.add_buffer(
            width=blank.width, height=blank.height, format=self.format, time_base=self._video.tick
        )
        chain = [source, *(graph.add("addroi") for _ in range(count)), graph.add("buffersink")]
        for first, second in pairwise(chain):
            first.link_to(second)
        graph.push(blank)
        return graph.pull()

    def _add(self, frame: Frame, picture: Any) -> None:
        time = self._video.lead + frame.time
        picture.pts = self._tick = max(round(time / self._video.tick), self._tick + 1)
        picture.time_base = self._video.tick
        self._mux(self._stream.encode(picture))
        self._play(time)

    def _mux(self, packets: list[Any]) -> None:
        video = self._video
        for packet in packets:
            # Only the last frame's duration counts, since the next one's time ends any other.
            rest = video.lead + video.end - packet.pts * packet.time_base
            shown = rest if packet.pts == self._tick and rest > 0 else 1 / video.rate
            packet.duration = max(round(shown / packet.time_base), 1)
        self._stream.container.mux(packets)

    def _play(self, until: float) -> None:
        while self._heard < until:
            self._heard, packets = next(self._sound, (math.inf, []))
            self._stream.container.mux(packets)


@contextmanager
def film_writer(
    path: Path,
    video: Video,
    shape: Shape,
    *,
    codec: str = "h264",
    options: Mapping[str, str] = QUICK,
    in_srgb: bool = False,
) -> Iterator[Film]:
    """Both sides must be even. `in_srgb` is for `Frame.pixels`, which maps HDR and wide gamuts."""
    import av

    is_mapped = in_srgb and video.tagged.colour.needs_mapping
    tags = dict(zip(_TAGS, (getattr(video.first, name) for name in _TAGS), strict=True))
    if is_mapped or video.first.format.is_rgb:
        tags |= {"colorspace": _BT709, "color_range": _LIMITED_RANGE}
        tags |= {"color_primaries": _BT709, "color_trc": _BT709} if is_mapped else {}
    is_deep = video.first.format.components[0].bits > 8 and not in_srgb
    try:
        with av.open(str(path), "w", "mp4") as container:
            stream: Any = container.add_stream(ENCODERS[codec], video.rate, options=dict(options))
            context = stream.codec_context
            context.height, context.width = shape
            context.pix_fmt, context.thread_type = "yuv420p10le" if is_deep else "yuv420p", "AUTO"
            for name, value in (tags | {"time_base": video.tick}).items():
                setattr(context, name, value)
            if codec == "hevc":  # Apple's players take no other.
                context.codec_tag = "hvc1"
            with _sound(video, container) as sound:
                yield (film := Film(stream, video, sound))
                film.finish()
    except av.FFmpegError as error:
        raise InputError(f"cannot write {path.name}: {error.strerror}") from None


@contextmanager
def _sound(video: Video, container: Any) -> Iterator[Iterator[tuple[float, list[Any]]]]:
    """The packets of every sound track, in order of their times."""
    with ExitStack() as files:
        first = files.enter_context(video.opened()).container
        tracks = []
        for index, source in enumerate(first.streams.audio):
            # A phone's spatial track, beside its stereo, has no decoder.
            if (heard := source.codec_context) is None:
                continue
            if is_copied := heard.codec.canonical_name in _PLAYABLE_SOUND:
                track = container.add_stream_from_template(source)
            else:
                layout = f"{heard.channels}c"
                track = container.add_stream("aac", min(heard.rate, 96_000), layout=layout)
                track.codec_context.bit_rate = 96_000 * heard.channels
            track.metadata.update({"language": source.language or "und"})
            own = files.enter_context(video.opened()).container.streams.audio[index]
            tracks.append(_track(own, track, video.origin, is_copied))
        yield merge(*tracks, key=lambda item: item[0])


def _track(source: Any, track: Any, origin: float, is_copied: bool) -> Iterator[Any]:
    import av

    shift, end = -round(origin / source.time_base), None
    with suppress(av.FFmpegError):  # Damage is reported for the pictures.
        for packet in source.container.demux(source):
            if packet.pts is None:
                continue
            if end is not None and packet.pts + shift <= end - packet.duration:  # A clock restarts.
                shift = end - packet.pts
            packet.pts = packet.dts = packet.pts + shift
            end, time = packet.pts + packet.duration, float(packet.pts * source.time_base)
            if is_copied:
                packet.stream = track
                yield time, [packet]
            else:
                yield time, [made for sound in packet.decode() for made in track.encode(sound)]
    if not is_copied:
        yield math.inf, track.encode()
