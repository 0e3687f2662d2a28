"""Synthetic films, written without jaxsal's own writer."""

import csv
import json
import shutil
import struct
import subprocess
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np
import pytest

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def film(path, pixels, times=(0, 0.1, 0.2)):
    with video_writer(path, pixels.shape[:2], Fraction(10)) as write:
        for time in times:
            write(time, pixels)
    return path


def ffmpeg(*words):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, words)], check=True)
    return words[-1]


def box(name, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), name) + b"".join(parts)


def tagged(path, *, stereo=0, bounds=(0, 0, 0, 0), cubemap=False, pitch=0):
    """Add Google's Spherical Video V2 boxes. `bounds` are top, bottom, left and right."""
    edges = struct.pack(">5I", 0, *(int(bound * 2**32) for bound in bounds))
    pose = box(b"prhd", struct.pack(">4i", 0, 0, pitch << 16, 0))
    projection = box(b"proj", pose, box(b"cbmp", bytes(12)) if cubemap else box(b"equi", edges))
    added = box(b"st3d", bytes([0, 0, 0, 0, stereo])) + box(
        b"sv3d", box(b"svhd", bytes(5)), projection
    )
    data = bytearray(path.read_bytes())
    at = data.rindex(b"moov")
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(name, at)
        size = int.from_bytes(data[at - 4 : at])
        data[at - 4 : at] = (size + len(added)).to_bytes(4)
    data[at - 4 + size : at - 4 + size] = added
    path.write_bytes(data)
    return path


def table(path, column):
    return np.array([float(row[column]) for row in csv.DictReader(path.read_text().splitlines())])


@contextmanager
def video_writer(path, shape, rate):
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "crf": "16", "bf": "0"}
        stream = container.add_stream("libx264", rate, options=options)
        codec = stream.codec_context
        (codec.height, codec.width), codec.time_base = shape, Fraction(1, 90_000)
        codec.colorspace = codec.color_primaries = codec.color_trc = codec.color_range = 1

        def write(time, pixels):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame = frame.reformat(
                format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
            )
            frame.pts = round(time * 90_000)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())


def animation(path, picture, seconds, rate=10):
    """`picture` gives the RGB at a time."""
    with video_writer(path, picture(0).shape[:2], Fraction(rate)) as write:
        for time in np.arange(round(seconds * rate)) / rate:
            write(time, picture(time))
    return path


def decoded(path, kind="rgb24"):
    with av.open(str(path)) as file:
        frames = list(file.decode(video=0))
    return np.array([f.time for f in frames]), np.array([f.to_ndarray(format=kind) for f in frames])


def probed(path):
    words = ["ffprobe", "-v", "error", "-show_streams", "-of", "json"]
    return json.loads(subprocess.check_output([*words, path]))["streams"]
