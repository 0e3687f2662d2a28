"""Best views, tiles, encoder settings, video and the viewer."""

import csv
import json
import shutil
import subprocess
from fractions import Fraction

import av
import imageio.v3 as iio
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxsal import sphere, viewport
from jaxsal.io.encoders import write_addroi
from jaxsal.io.video import Video
from tests.films import video_writer
from tests.helpers import gpano, uniform

SHAPE = (180, 360)


def blob(longitude, latitude, sigma=5):
    cosine = np.asarray(
        sphere.erp_directions(SHAPE) @ sphere.lonlat_to_direction(longitude, latitude)
    )
    return np.exp((cosine - 1) / np.radians(sigma) ** 2).astype(np.float32)


def table(path):
    return [
        {key: float(value) for key, value in row.items()}
        for row in csv.DictReader(path.read_text().splitlines())
    ]


def test_the_best_views_look_at_the_blobs_in_order():
    views = viewport.best_views(blob(179.0, 10.0) + 0.5 * blob(-40.3, -50.6), 3)
    assert_allclose(np.transpose(views)[:2, :2], [[179, 10], [-40.3, -50.6]], atol=0.2)
    assert_allclose(views.share, [2 / 3, 1 / 3, 0], atol=0.01)


def test_views_of_a_blank_map_are_distinct_sixths():
    views = viewport.best_views(np.ones(SHAPE, np.float32), 3)
    directions = np.asarray(sphere.lonlat_to_direction(views.yaw, views.pitch))
    assert np.triu(directions @ directions.T, 1).max() < 0.7
    assert_allclose(views.share, 1 / 6, atol=2e-3)


def test_shares_are_exact_on_any_grid():
    edges = np.sin(np.radians(np.linspace(90, -90, 8)))
    assert_allclose(
        viewport.tile_shares(np.ones((10, 20)), (7, 3)),
        -np.diff(edges)[:, None] / 6 * np.ones(3),
        atol=1e-6,
    )
    maps = uniform(2, 12, 24)
    masses = (maps * sphere.area_weights((12, 24))).reshape(2, 4, 3, 8, 3).sum((2, 4))
    assert_allclose(
        jax.vmap(lambda x: viewport.tile_shares(x, (4, 8)))(maps),
        masses / masses.sum((1, 2), keepdims=True),
        atol=1e-6,
    )


def test_visibility_against_sampled_viewports():
    density, rng = blob(170.0, 30.0, 25), np.random.default_rng(0)
    mass = (density * sphere.area_weights(SHAPE)).ravel().astype(float)
    rows, columns = np.unravel_index(
        rng.choice(mass.size, 1500, p=np.array(mass) / np.sum(np.array(mass, float))), SHAPE
    )
    yaw, pitch = sphere.erp_to_lonlat(columns + 0.5, rows + 0.5, SHAPE)

    def touched(angles):
        seen = sphere.view_to_erp(
            np.ones((2, 2, 1)),
            (96, 192),
            fov=(100, 60),
            yaw=angles[0],
            pitch=angles[1],
            antialias=False,
        )
        return seen.reshape(4, 24, 8, 24).any((1, 3))

    expected = jax.lax.map(touched, (yaw, pitch)).mean(0)
    assert_allclose(viewport.tile_visibility(density, (4, 8), fov=(100, 60)), expected, atol=0.05)


def test_budgets_add_up_and_offsets_follow_shares():
    shares = uniform(5, 4, 8) ** 8
    shares[0] = 0
    rates = viewport.split_budget(shares, 8000, 100)
    offsets = np.asarray(viewport.qp_offsets(shares, limit=9))
    assert_allclose(rates.sum((1, 2)), 8000, rtol=1e-5)
    assert rates.min() >= 100 and np.abs(offsets).max() == 9 and not offsets[0].any()
    assert (np.diff(offsets[1].ravel()[shares[1].ravel().argsort()]) <= 0).all()


def test_smoothing_keeps_an_unchanged_map_and_restarts_at_a_cut():
    old, new = uniform(2, 4, 6)
    assert_array_equal(viewport.smooth(old, old, 0.3, 1.0), old)
    assert_array_equal(viewport.smooth(old, new, 0.3, 1.0, True), new)
    assert_allclose(viewport.smooth(old, new, np.log(2), 1.0), (old + new) / 2, atol=1e-6)


@pytest.fixture
def panorama(tmp_path):
    """A red spot at (60, 20) in a photo that faces 310°, and a map of that spot."""
    spot = blob(60.0, 20.0)
    pixels = (128 + spot[..., None] * [127, -128, -128]).astype(np.uint8)
    iio.imwrite(tmp_path / "<b>spot.jpg", pixels, xmp=gpano(PoseHeadingDegrees=310))
    np.save(tmp_path / "spot.npy", spot + 1e-3)
    return tmp_path / "<b>spot.jpg", "--map", tmp_path / "spot.npy", "--out", tmp_path / "out"


def test_views_and_tiles_of_ones_own_map(panorama, tmp_path, cli):
    out = tmp_path / "out"
    cli("views", *panorama, "--fov", "80x60")
    first = json.loads((out / "<b>spot.views.json").read_text())[0]
    assert (first["yaw"], first["pitch"]) == pytest.approx((60, 20), abs=0.3)
    assert list(first["gpano"].values()) == [10, 20, 0, 80]
    thumbnail = iio.imread(out / first["thumbnail"])
    assert (
        thumbnail.shape == (440, 640, 3)
        and thumbnail[220, 320, 1] < 20
        and thumbnail[0, 0, 1] > 120
    )

    cli(
        "tiles",
        tmp_path / "spot.npy",
        "--grid",
        "4x8",
        "--bitrate",
        640,
        "--floor",
        10,
        "--out",
        out,
    )
    rows = table(out / "spot.tiles.csv")
    best = max(rows, key=lambda row: row["share"])
    assert (best["row"], best["column"]) == (1, 5) and best["visibility"] > 0.8
    assert (
        sum(row["kbps"] for row in rows) == pytest.approx(640)
        and min(row["kbps"] for row in rows) > 10
    )
    assert list(map(int, (out / "spot.roi.txt").read_text().split())) == [
        8,
        4,
        *(row["qp_offset"] for row in rows),
    ]
    cli("tiles", *panorama, "--floor", 5000, fails="need more than")
    cli("tiles", *panorama, "--grid", "4by8", fails="ROWSxCOLUMNS")
    iio.imwrite(tmp_path / "flat.png", np.zeros((9, 12, 3), np.uint8))
    cli("views", tmp_path / "flat.png", *panorama[1:], fails="takes 360° panoramas")


@pytest.mark.slow
def test_the_viewer_turns_fades_and_jumps(panorama, tmp_path, cli, browser):
    cli("predict", *panorama, "--save", "viewer")
    page = browser(tmp_path / "out/<b>spot.viewer.html")
    page.wait_for_function("photo.isLoaded() && map.isLoaded()")
    assert page.inner_text("nav b") == "<b>spot.jpg"

    def centre_at(fade):
        page.fill("#fade", fade)
        return iio.imread(page.screenshot())[150, 200, :3]

    page.wait_for_function(
        "[...document.querySelectorAll('.pnlm-load-box')].every(box => !box.offsetParent)"
    )
    assert centre_at("0")[1] < 30 and centre_at("1")[1] > 220
    page.mouse.move(300, 100)
    page.mouse.down()
    page.mouse.move(100, 100, steps=3)
    page.mouse.up()
    page.wait_for_function("map.getYaw() > 80")
    page.click("text=View 1")
    page.wait_for_function("Math.abs(map.getYaw() - 60) < 1 && Math.abs(map.getPitch() - 20) < 1")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_x264_follows_the_filter_script(tmp_path):
    noise = (255 * uniform(64, 128)).astype(np.uint8)
    iio.imwrite(tmp_path / "in.png", noise)
    write_addroi(tmp_path / "roi.txt", np.array([[0, -6], [6, 0]]))
    words = "ffmpeg -v error -i in.png -filter_script:v roi.txt -pix_fmt yuv420p -crf 18 out.mp4"
    subprocess.run(words.split(), cwd=tmp_path, check=True)
    decoded = next(Video(tmp_path / "out.mp4").frames()).pixels((64, 128))[..., 1]
    errors = ((decoded - noise.astype(float)) ** 2).reshape(2, 32, 2, 64).mean((1, 3))
    assert 2 * errors[0, 1] < errors[0, 0] < errors[1, 0] / 2


@pytest.fixture
def film(tmp_path):
    """Four seconds of a bright spot on the left, then a cut to one on the right, on white."""
    (tmp_path / "model.py").write_text(
        "def red(image): return (image[..., 0] - image[..., 1]).clip(0) ** 2"
    )
    with video_writer(tmp_path / "film.mkv", SHAPE, Fraction(10)) as write:
        for index in range(60):
            spot, grey = (blob(-70.0, 20.0), 40) if index < 40 else (blob(110.0, 20.0), 220)
            write(
                index / 10, (grey + spot[..., None] * [255 - grey, -grey, -grey]).astype(np.uint8)
            )
    return tmp_path / "film.mkv", "--model", f"{tmp_path}/model.py:red", "--out", tmp_path


def test_a_flat_video_is_sampled_cut_and_overlaid(film, tmp_path, cli):
    cli("predict", *film, "--projection", "flat", "--rate", 2, "--smoothing", 9)
    maps = np.load(tmp_path / "film.npy")
    samples = table(tmp_path / "film.samples.csv")
    assert maps.shape == (12, 128, 256) and [row["seconds"] for row in samples if row["cut"]] == [4]
    assert_allclose(maps.sum((1, 2)), 1, atol=1e-4)
    assert maps[7, :, :128].sum() > 0.99 and maps[8, :, 128:].sum() > 0.99
    overlay = Video(tmp_path / "film.overlay.mp4")
    assert overlay.tagged.shape == SHAPE and [
        frame.time for frame in overlay.frames()
    ] == pytest.approx(np.arange(60) / 10)


def test_a_360_video_is_tiled_and_a_cut_file_keeps_its_segments(film, tmp_path, cli):
    path, words = film[0], ("tiles", film[0], "--out", tmp_path)
    film = *film, "--projection", "sphere"
    cli("tiles", *film, "--rate", 0.5)
    rows = table(tmp_path / "film.tiles.csv")
    best = [max(rows[i : i + 32], key=lambda row: row["share"]) for i in range(0, len(rows), 32)]
    assert [(row["start"], row["row"], row["column"]) for row in best] == [
        (0, 1, 2),
        (2, 1, 2),
        (4, 1, 6),
    ]

    with av.open(path) as container:
        size = [packet.pos for packet in container.demux()][47]
    path.write_bytes(path.read_bytes()[:size])
    shutil.rmtree(tmp_path / "film.segments")
    cli("tiles", *film, "--rate", 0.5, fails="of 6.00 s (the file is cut short); the 2 segments")
    assert (
        table(tmp_path / "film.tiles.csv") == rows[:64]
        and len(list(tmp_path.glob("film.segments/*"))) == 4
    )
    path.write_bytes(b"nothing")
    cli(*words, fails="cannot read")
