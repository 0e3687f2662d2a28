"""Videos as cameras and editors write them."""

import struct
from fractions import Fraction

import av
import imageio.v3 as iio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsal
from jaxsal import InputError
from jaxsal.inference.tiles import frame_shares
from jaxsal.io import layouts
from jaxsal.io.describing import Asked, described
from jaxsal.io.images import Picture
from jaxsal.io.video import Video
from tests.films import ffmpeg, film, needs_ffmpeg, table, tagged, video_writer
from tests.helpers import directions, painted, panorama, peak, photo, redness, spot


def first_frame(path):
    video = Video(path)
    return next(video.frames()).pixels(video.tagged.shape)


def first_map(path, **options):
    return next(jaxsal.predict_video(path, **options))[1]


@pytest.mark.parametrize(
    ("eye", "tiles", "tags"),
    [
        ((180, 320), (1, 1), {}),
        ((90, 360), (2, 1), {"stereo": 1}),
        ((180, 180), (1, 2), {"stereo": 2}),
    ],
)
def test_tagged_spheres_of_any_shape_and_their_tiles(eye, tiles, tags, tmp_path, cli):
    frame = np.tile(painted(spot(65, 20, eye)), (*tiles, 1))
    path = tagged(film(tmp_path / "a.mp4", frame), **tags)
    density = first_map(path, model=redness)
    assert density.shape[1] == 2 * density.shape[0] and peak(density) == pytest.approx(
        (65, 20), abs=6
    )
    grid = f"{4 * tiles[0]}x{8 * tiles[1]}"
    cli("tiles", path, "--model", "tests.helpers:redness", "--grid", grid, "--out", tmp_path)
    shares, seen = (
        table(tmp_path / "a.tiles.csv", c).reshape(tiles[0], 4, -1, 8)
        for c in ("share", "visibility")
    )
    assert_allclose(shares, np.broadcast_to(shares[:1, :, :1], shares.shape), atol=1e-6)
    assert shares[:, 1, :, 5].sum() > 0.75
    assert (seen[:, 1, :, 5] > 0.8).all() and (seen[:, 2, :, 1] < 0.1).all()


def test_vr180_is_half_a_sphere_with_exact_areas(tmp_path, cli):
    frame = np.tile(painted(spot(40, -10)[:, 90:270]), (1, 2, 1))
    path = tagged(film(tmp_path / "a.mp4", frame), stereo=2, bounds=(0, 0, 0.25, 0.25))
    density = first_map(path, model=redness)
    assert peak(density) == pytest.approx((40, -10), abs=2)
    assert not density[:, :63].any() and not density[:, -63:].any()
    named = first_map(film(tmp_path / "b.mp4", frame), model=redness, projection="vr180")
    assert_array_equal(named, density)
    shares = frame_shares(np.ones((90, 180), np.float32), described(Video(path), Asked()), (4, 2))
    assert_allclose(shares.T, [-np.diff(np.cos(np.linspace(0, np.pi, 5))) / 4] * 2, atol=1e-4)


def test_a_films_pose_is_read(tmp_path):
    path = tagged(film(tmp_path / "a.mp4", panorama()), pitch=20)
    assert Video(path).tagged.pose == (0, 20, 0)


@needs_ffmpeg
@pytest.mark.parametrize(("layout", "theirs"), [("cubemap", "c3x2"), ("eac", "eac")])
def test_cubemaps_as_ffmpeg_packs_them(layout, theirs, tmp_path):
    """Each pixel's colour is its direction, and so says where it belongs."""
    iio.imwrite(tmp_path / "e.png", np.rint(127 + 127 * directions((256, 512))).astype(np.uint8))
    packing = f"v360=e:{theirs}:w=384:h=256"
    frame = Picture(ffmpeg("-i", tmp_path / "e.png", "-vf", packing, tmp_path / "c.png"))
    found, path = described(frame, Asked(layout)), film(tmp_path / "c.mp4", frame.pixels())
    whole = layouts.unpacked(frame.pixels, found, (128, 256)) / 127 - 1
    assert np.abs(whole - directions((128, 256))).max() < 0.025
    looks, areas = layouts.frame_directions(found, found.shape)
    assert np.abs(frame.pixels() / 127 - 1 - looks).max() < 0.025
    assert areas[looks[..., 0] > 0.5].sum() / areas.sum() == pytest.approx(0.25, abs=0.01)
    if layout == "cubemap":
        assert described(Video(tagged(path, cubemap=True)), Asked()).layout == layout


def test_an_untagged_film_is_judged_past_its_black_start(tmp_path):
    for pixels, layout in ((panorama(), "sphere"), (photo((256, 512)), "flat")):
        with video_writer(path := tmp_path / f"{layout}.mp4", (256, 512), Fraction(10)) as write:
            for index in range(20):
                write(index / 10, pixels * (index > 3))
        assert described(Video(path), Asked()).layout == layout


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirror", [1, -1])
def test_every_display_matrix(turns, mirror, tmp_path):
    """A stored point (x, y) is shown at (a·x + c·y, b·x + d·y)."""
    matrix = np.diag([mirror, 1]) @ np.linalg.matrix_power([[0, 1], [-1, 0]], turns)
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[8:12, 48:52] = 255
    data = bytearray(film(path := tmp_path / "a.mp4", stored).read_bytes())
    (a, b), (c, d), at = *(65536 * matrix), data.rindex(b"tkhd") + 44
    data[at : at + 20] = struct.pack(">5i", a, b, 0, c, d)
    path.write_bytes(data)
    shown = first_frame(path)[..., 1]
    y, x = np.mean(np.nonzero(shown > 128), axis=1) + 0.5 - np.divide(shown.shape, 2)
    assert_allclose((x, y), np.array([18, -14]) @ matrix, atol=0.5)


@needs_ffmpeg
@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_is_tone_mapped(transfer, tmp_path):
    clean = film(tmp_path / "sdr.mp4", photo())
    steps = "zscale=tin=iec61966-2-1:t=linear,format=gbrpf32le,"
    steps += f"zscale=p=2020:t={transfer}:m=2020_ncl:npl=203"
    tags = "-color_trc", transfer, "-color_primaries", "bt2020", "-colorspace", "bt2020nc"
    hdr = ffmpeg(
        "-i",
        clean,
        "-vf",
        f"{steps},format=yuv420p10le",
        *tags,
        "-c:v",
        "ffv1",
        tmp_path / "hdr.mkv",
    )
    assert np.abs(first_frame(hdr) / 1.0 - first_frame(clean)).mean() < 5


def test_clips_that_are_joined_follow_each_other(tmp_path):
    clip = film(tmp_path / "a.ts", photo((48, 64)), np.arange(20) / 10)
    clip.write_bytes(clip.read_bytes() * 3)
    times = [time for time, _ in jaxsal.predict_video(clip, model=redness)]
    assert times == pytest.approx(range(6), abs=0.01)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_held_frame_is_whole_and_is_seen(name, tmp_path, cli):
    """The spot moves at 1.3 s, and that frame stays until 6 s."""
    left, right = (painted(spot(x, 0, (48, 64), 20)) for x in (-90, 90))
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream("libx264", 10, options={"bf": "0"}, width=64, height=48)
        frames = [av.VideoFrame.from_ndarray(x, "rgb24") for x in [left] * 13 + [right]]
        packets = [packet for frame in [*frames, None] for packet in stream.encode(frame)]
        packets[-1].duration = 47
        container.mux(packets)
    model = "--model", "tests.helpers:redness", "--smoothing", 0, "--out", tmp_path
    cli("predict", tmp_path / name, *model)
    maps = np.load(tmp_path / "a.npy")
    assert [values[:, 32:].sum() > 0.9 for values in maps] == [False] * 2 + [True] * 4
    assert Video(tmp_path / "a.overlay.mp4").duration == pytest.approx(6, abs=0.3)
    cli("tiles", tmp_path / name, *model)
    assert sorted(set(table(tmp_path / "a.tiles.csv", "end"))) == [2, 4, 6]


def test_tags_that_are_not_text(tmp_path):
    path = film(tmp_path / "a.mkv", photo((48, 64)))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\x93\xfa\x96\xff"))
    assert first_map(path, model=redness).shape == (48, 64)
    with pytest.raises(InputError, match="rate must be"):
        first_map(path, rate=1e308)
