"""`jaxsal crop`, `views` and `encode`, and what every film keeps of its source."""

import json
import signal
import subprocess
import sys
import time
from fractions import Fraction

import av
import imageio.v3 as iio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsal
from jaxsal.io.video import Video
from tests.films import (
    animation,
    decoded,
    ffmpeg,
    film,
    needs_ffmpeg,
    probed,
    table,
    tagged,
    video_writer,
)
from tests.helpers import directions, painted, photo, spot, uniform

RED = "--model", "tests.helpers:redness", "--rate", 5, "--smoothing", 0
COMMANDS = {
    "predict": ((), "a.overlay.mp4"),
    "crop": (("--aspect", "1:1"), "a.1x1.mp4"),
    "views": (("--projection", "sphere"), "a.view.mp4"),
    "encode": ((), "a.mp4"),
}


def disc(x, grey=128, shape=(90, 320)):
    rows, columns = np.indices(shape) + 0.5
    return painted(np.exp(-((rows - shape[0] / 2) ** 2 + (columns - x) ** 2) / 72), grey)


def made(cli, command, source):
    flags, name = COMMANDS[command]
    flags += ("--projection", "flat") * (command != "views")
    cli(command, source, *RED, *flags, "--out", source.parent / "out")
    return source.parent / "out" / name


def test_an_image_is_cropped_as_it_is_shown_and_as_the_function_says(tmp_path, cli):
    from PIL import Image

    pixels, exif = disc(250), Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "a.png", exif=exif)
    cli("crop", tmp_path / "a.png", *RED, "--aspect", "9:16, 1X1,32:1", "--out", tmp_path)
    tall, square, wide = json.loads((tmp_path / "a.crops.json").read_text())
    assert [tall[key] for key in ("aspect", "top", "width", "height")] == ["9:16", 0, 51, 90]
    assert square["left"] == pytest.approx(205, abs=2) and square["share"] > 0.999
    assert [wide[key] for key in ("left", "top", "width", "height")] == [0, 40, 320, 10]
    assert_allclose(
        iio.imread(tmp_path / "a.1x1.jpg"), pixels[:, square["left"] :][:, :90], atol=16
    )
    density = jaxsal.predict(pixels, model=RED[1])
    crop = jaxsal.viewport.best_crop(density, 32)
    assert (crop.top, crop.share) == pytest.approx((wide["top"], wide["share"]), abs=0.01)
    cli("crop", tmp_path / "a.png", "--aspect", "9:0", "--out", tmp_path, fails="as in 9:16")


def test_a_window_holds_still_moves_smoothly_and_jumps_at_the_cut_alone(tmp_path, cli):
    """The disc fidgets, crosses from 3 s to 6 s, and at 9.1 s is elsewhere in another shot."""

    def picture(time):
        place = np.interp(time, (3, 6), (60, 200)) + 3 * np.sin(7 * time)
        return disc(place) if time < 9.05 else disc(280, 30)

    source = animation(tmp_path / "a.mp4", picture, 11)
    out = made(cli, "crop", source)
    seconds, left = (table(out.with_suffix(".path.csv"), name) for name in ("seconds", "left"))
    assert_allclose(seconds, np.arange(110) / 10)
    assert np.ptp(left[:18]) == np.ptp(left[73:91]) == np.ptp(left[91:]) == 0
    moves = np.diff(left[:91])
    assert moves.min() >= 0 and moves.max() <= 9 and np.abs(np.diff(moves)).max() <= 2
    assert left[91] == pytest.approx(230, abs=8)
    frames, originals = decoded(out)[1], decoded(source)[1]
    assert (frames[..., 0].astype(int) - frames[..., 1])[:, :, 15:75].max((1, 2)).min() > 180
    for frame, original, x in zip(frames, originals, left.astype(int), strict=True):
        assert np.abs(frame[..., 1] - original[:, x : x + 90, 1].astype(int)).mean() < 1


def test_a_view_follows_a_subject_over_the_seam_at_a_bounded_speed(tmp_path, cli):
    """It moves at 25° a second, and at 6 s is suddenly on the other side."""

    def longitude(time):
        return 110 + 25 * time + 170 * (time >= 6)

    source = animation(tmp_path / "a.mp4", lambda t: painted(spot(longitude(t), 20)), 12)
    out = made(cli, "views", source)
    seconds, yaw, pitch = (table(out.parent / "a.path.csv", c) for c in ("seconds", "yaw", "pitch"))
    off = (yaw - longitude(seconds) + 180) % 360 - 180
    assert (abs(off) < 30).mean() > 0.8 and abs(yaw).max() <= 180
    assert np.median(pitch) == pytest.approx(20, abs=5)
    assert np.hypot(np.diff(np.unwrap(yaw, period=360)), np.diff(pitch)).max() / 0.1 < 70
    frames = decoded(out)[1].astype(int)
    assert frames.shape[2] / frames.shape[1] == 16 / 9
    assert ((frames[..., 0] - frames[..., 1]).max((1, 2)) > 150).mean() > 0.8


def test_a_tilted_films_view_has_a_level_horizon(tmp_path, cli):
    sky = (directions((180, 360)) @ [0, np.cos(0.35), np.sin(0.35)] > 0) * 200
    pixels = painted(spot(90, 0)).clip(0, 255) // 2 + sky[..., None].astype(np.uint8) // 2
    out = made(cli, "views", tagged(film(tmp_path / "a.mp4", pixels), pitch=20))
    bright = decoded(out)[1][0, ..., 2] > 110
    assert bright[:, 2].sum() == pytest.approx(bright[:, -3].sum(), abs=2) and bright[0].all()


@needs_ffmpeg
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("name", "sound"), [("a.mp4", "aac"), ("a.mkv", "pcm_s16le")])
def test_sound_timing_and_colour_are_kept(command, name, sound, tmp_path, cli):
    """The frames are unevenly spaced and start late. A beep starts at 1 s."""
    times = np.array([0, 0.04, 0.08, 0.2, 0.24, 0.5, 0.54, 0.6, 0.9, 1.2, 1.24, 1.28])
    plain = film(tmp_path / "plain.mp4", np.full((64, 128, 3), (40, 160, 60), np.uint8), times)
    tags = "-colorspace bt470bg -color_primaries bt470bg -color_trc smpte170m -color_range pc"
    words = f"-f lavfi -i aevalsrc=gte(t\\,1)*sin(3000*t):d=2 -c:a {sound} -vsync passthrough -bf 0"
    words += " -enc_time_base 1/1000 -vf scale=out_color_matrix=bt601:out_range=pc"
    source = ffmpeg("-itsoffset", 0.2, "-i", plain, *words.split(), *tags.split(), tmp_path / name)
    out = made(cli, command, source)
    (before, original), (after, frames) = decoded(source), decoded(out)
    assert_allclose(after, before, atol=2e-3)
    (pictures, track), theirs = probed(out), probed(source)[0]
    keys = "color_space", "color_primaries", "color_transfer", "color_range"
    assert [pictures[key] for key in keys] == [theirs[key] for key in keys]
    assert float(pictures["duration"]) == pytest.approx(Video(source).duration, abs=0.05)
    if command != "predict":
        assert_allclose(frames[0, 8, 8], original[0, 8, 8], atol=3)
    with av.open(out) as file:
        loud = (f.time for f in file.decode(audio=0) if abs(f.to_ndarray()).max() > 0.3)
        assert next(loud) == pytest.approx(1, abs=0.03)
    assert float(track["duration"]) == pytest.approx(2, abs=0.05)


@needs_ffmpeg
@pytest.mark.parametrize("command", ["crop", "views", "encode"])
def test_hdr_stays_hdr(command, tmp_path, cli):
    words = "-pix_fmt yuv420p10le -c:v ffv1 -color_trc smpte2084 -color_primaries bt2020"
    plain = film(tmp_path / "plain.mp4", np.full((64, 128, 3), (40, 160, 60), np.uint8))
    source = ffmpeg("-i", plain, *words.split(), "-colorspace", "bt2020nc", tmp_path / "a.mkv")
    out = made(cli, command, source)
    assert [probed(out)[0][key] for key in ("pix_fmt", "color_transfer", "color_space")] == [
        *("yuv420p10le", "smpte2084", "bt2020nc")
    ]
    assert_allclose(*(decoded(path, "rgb48le")[1][0, 8, 8] for path in (out, source)), atol=500)


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("rate", [("--crf", 30), ("--bitrate", 400)])
def test_the_bits_follow_the_map_through_time(codec, rate, tmp_path, cli):
    """Noise, of which people watch the left half for a second and then the right."""
    noise = lambda time: (96 + 64 * uniform(128, 256, 1, seed=round(10 * time))).repeat(3, -1)
    source = animation(tmp_path / "a.mp4", lambda time: noise(time).astype(np.uint8), 2)
    halves = np.kron([[1, 0.02], [0.02, 1]], np.ones(16))[:, None].repeat(16, 1)
    np.save(tmp_path / "a.npy", halves)
    (tmp_path / "a.samples.csv").write_text("Seconds;Cut\n0;0\n1,0;1\n\n")
    flags = "--map", tmp_path / "a.npy", "--projection", "flat", "--codec", codec, *rate
    cli("encode", source, *flags, "--out", tmp_path / "out")
    errors = (decoded(tmp_path / "out/a.mp4")[1] - decoded(source)[1].astype(float)) ** 2
    (left, right), (later_left, later_right) = errors.reshape(2, 10, 128, 2, -1).mean((1, 2, 4))
    assert left < right / 1.5 and later_right < later_left / 1.5


@pytest.mark.parametrize(
    "flags",
    [("--preset", "ultrafast"), ("--crf", 0), ("--codec", "hevc", "--preset", "superfast")],
)
def test_settings_that_ignore_offsets_are_refused(flags, tmp_path, cli):
    cli(
        "encode",
        film(tmp_path / "a.mp4", photo()),
        *flags,
        "--out",
        tmp_path / "b",
        fails="offsets",
    )
    assert not (tmp_path / "b").exists()


@needs_ffmpeg
@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize(
    "tags",
    [{"stereo": 1, "pitch": 10}, {"stereo": 2, "bounds": (0, 0, 0.25, 0.25)}, {"cubemap": True}],
)
def test_an_encoded_sphere_keeps_its_metadata(codec, tags, tmp_path, cli):
    source = tagged(film(tmp_path / "a.mp4", photo((128, 192))), **tags)
    cli("encode", source, *RED, "--codec", codec, "--out", tmp_path / "out")
    ours, theirs = (probed(path)[0]["side_data_list"] for path in (tmp_path / "out/a.mp4", source))
    said = lambda items: [item for item in items if item.get("type") != "2D"]
    assert said(ours) == said(theirs) != []
    assert len(decoded(tmp_path / "out/a.mp4")[0]) == 3


def test_saved_maps_give_the_same_path_and_must_fit(tmp_path, cli):
    source = animation(tmp_path / "a.mp4", lambda t: disc(40 + 60 * t, 128 - 100 * (t > 2.25)), 4)
    direct = table(made(cli, "crop", source).with_suffix(".path.csv"), "left")
    made(cli, "predict", source)
    flags = "--aspect", "1:1", "--projection", "flat", "--out", tmp_path / "again"
    cli("crop", source, "--map", tmp_path / "out", *flags)
    assert_array_equal(table(tmp_path / "again/a.1x1.path.csv", "left"), direct)
    longer = animation(tmp_path / "b.mp4", lambda t: disc(40), 9)
    cli("crop", longer, "--map", tmp_path / "out/a.npy", *flags, fails="lasts 9.0 s")
    (tmp_path / "out/a.samples.csv").unlink()
    cli("crop", source, "--map", tmp_path / "out", *flags, fails="there is no")


def test_a_film_never_replaces_its_source(tmp_path, cli):
    before = (source := film(tmp_path / "a.mp4", photo())).read_bytes()
    cli("encode", source, "--out", tmp_path, fails="is an input")
    assert source.read_bytes() == before


@pytest.mark.slow
def test_an_interrupted_encode_leaves_no_file(tmp_path):
    with video_writer(tmp_path / "a.mp4", (240, 320), Fraction(30)) as write:
        for index, pixels in enumerate([photo()] * 3000):
            write(index / 30, np.roll(pixels, index, 1))
    words = "encode", tmp_path / "a.mp4", "--preset", "placebo", "--out", tmp_path / "out"
    code = "from jaxsal.cli import command; command()"
    process = subprocess.Popen([sys.executable, "-c", code, *words])
    while not list(tmp_path.glob("out/.*/a.mp4")):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 143 and not list((tmp_path / "out").iterdir())
