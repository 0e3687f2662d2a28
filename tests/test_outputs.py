"""Nothing of the user's is lost, and nothing is left half done."""

import os
import signal
import subprocess
import sys
import time

import imageio.v3 as iio
import numpy as np
import pytest

from jaxsal.data.prepared import Prepared
from jaxsal.data.splits import read_split
from jaxsal.io import cache
from jaxsal.io.outputs import atomic, sweep
from tests.helpers import RELEASED, contents, painted, photo, spot, write_scenes
from tests.test_video import film

MODEL = "--model", "tests.helpers:redness"


@pytest.fixture
def images(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for name in "ab":
        iio.imwrite(folder / f"{name}.jpg", photo((48, 64)))
    return folder


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("predict", "a.npy"),
        ("predict", "a.overlay.jpg"),
        ("tiles", "a.tiles.csv"),
        ("tiles", "a.roi.txt"),
    ],
)
def test_only_an_unchanged_output_is_replaced(command, name, images, tmp_path, cli):
    (out := tmp_path / "out").mkdir()
    (out / name).write_text("mine")
    cli(command, images, *MODEL, "--out", out, fails=f"{out / name} is not an earlier output")
    assert [path.read_text() for path in out.glob("a.*")] == ["mine"] and list(out.glob("b.*"))
    (out / name).unlink()
    cli(command, images, *MODEL, "--out", out)
    out = out.rename(tmp_path / "moved")
    cli(command, images, *MODEL, "--out", out)
    (out / name).write_bytes(edited := (out / name).read_bytes()[:-1] + b"?")
    cli(command, images, *MODEL, "--out", out, fails="not an earlier output")
    assert (out / name).read_bytes() == edited


def test_a_report_replaces_no_file_of_the_users(tmp_path, cli):
    (tmp_path / "scores.csv").write_text("mine")
    cli("eval", *MODEL, "--out", tmp_path, fails="scores.csv is not an earlier output")
    assert contents(tmp_path) == {tmp_path / "scores.csv": b"mine"}


def test_a_folder_may_hold_its_own_outputs(images, cli):
    for name in ("c.cr2", "d.jxl", "notes.txt"):
        (images / name).touch()
    assert "passed over 2 of a kind" in cli("predict", images, *MODEL, "--out", images)
    before = contents(images)
    assert "passed over 4 that jaxsal wrote" in cli("predict", images, *MODEL, "--out", images)
    assert contents(images) == before


@pytest.mark.parametrize(
    ("name", "height", "cause"), [("t" * 250, 9, "File name too long"), ("tall", 70_000, "65,500")]
)
def test_one_failed_write_ends_no_batch(name, height, cause, images, tmp_path, cli):
    iio.imwrite(images / f"{name}.png", np.zeros((height, 2, 3), np.uint8))
    iio.imwrite(images / "z.png", photo((9, 9)))
    cli("predict", images, *MODEL, "--out", tmp_path / "out", fails=cause)
    assert len(list(tmp_path.glob("out/[abz].*"))) == 9 and not list(tmp_path.glob("out/.writ*"))


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
def test_a_full_disk_is_named(images, tmp_path, cli):
    import resource

    iio.imwrite(images / "a.jpg", photo((2000, 2000)))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, before[1]))
    try:
        cli("predict", images, *MODEL, "--out", tmp_path / "out", fails="a.npy: File too large")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert sorted(path.name[0] for path in tmp_path.glob("out/*")) == [".", "b", "b", "b"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals")
@pytest.mark.parametrize("number", ["SIGTERM", "SIGKILL"])
def test_a_killed_video_leaves_nothing_for_good(number, images, tmp_path, cli):
    path, out = film(tmp_path / "a.mp4", photo((48, 64)), np.arange(3000) / 10), tmp_path / "out"
    code = "import jaxsal.cli; jaxsal.cli.command()"
    process = subprocess.Popen(
        [sys.executable, "-c", code, "predict", path, "--rate=9", "--out", out]
    )
    while not list(out.glob(".writing-*/a*")):
        assert process.poll() is None
        time.sleep(0.05)
    time.sleep(0.3)
    process.send_signal(getattr(signal, number))
    assert process.wait() and bool(list(out.iterdir())) == (number == "SIGKILL")
    cli("predict", images, *MODEL, "--out", out)
    assert not list(out.glob(".writing-*"))


def test_a_sweep_spares_work_in_progress_and_the_users_folders(tmp_path):
    (tmp_path / ".writing-projects").mkdir()
    with atomic(tmp_path / "a") as scratch:
        scratch.write_text("whole")
        sweep(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".writing-projects", "a"]


@pytest.mark.parametrize(
    "flag", ["--rate=1e308", "--bitrate=1e39", "--segment=1e300", "--floor=nan"]
)
def test_absurd_numbers_are_refused(flag, images, tmp_path, cli):
    cli("tiles", images, flag, "--out", tmp_path, fails="must be")


def test_an_export_has_the_format_of_its_suffix(tmp_path, cli):
    released = RELEASED / "format1"
    cli("export", released, "--out", tmp_path / "m.pt", fails="name a .safetensors or .onnx")
    (tmp_path / "m.safetensors").write_text("mine")
    cli("export", released, "--out", tmp_path / "m.safetensors", fails="exists already")
    assert list(contents(tmp_path).values()) == [b"mine"]


def test_tiles_finer_than_an_encoders_blocks_are_resampled(tmp_path, cli):
    """All attention is in one 8-pixel tile, which no block has at its corner."""
    values = np.full((200, 320), 1e-4, np.float32)
    values[88:96, 152:160] = 1
    np.save(tmp_path / "m.npy", values)
    iio.imwrite(tmp_path / "a.png", painted(spot(0, 0, (200, 320))))
    flags = "--grid", "25x40", "--out", tmp_path
    cli("tiles", tmp_path / "a.png", "--map", tmp_path / "m.npy", *flags)
    cli("tiles", tmp_path / "m.npy", "--frame-size", "320x200", *flags)
    for stem in "am":
        width, height, *offsets = map(int, (tmp_path / f"{stem}.roi.txt").read_text().split())
        assert (width, height) == (5, 4) and np.argmin(offsets) == 7 and min(offsets) <= -10
        script = (tmp_path / f"{stem}.addroi.txt").read_text()
        assert script.startswith("addroi=x=iw*9/20.0:y=ih*5/12.5:") and script.count("\n") == 260


def test_the_cache_keeps_to_its_limit_but_spares_what_is_in_use(tmp_path, monkeypatch):
    examples = read_split(write_scenes(tmp_path / "data", "flat", val=1), "val").examples
    monkeypatch.setenv("JAXSAL_CACHE", str(root := tmp_path / "cache"))
    monkeypatch.setenv("JAXSAL_CACHE_GB", "0.0035")
    prepared = lambda n: Prepared(examples, lambda _: {"x": np.zeros(10**6, np.uint8)}, n).ready()
    (root / "prepared/mine").mkdir(parents=True)
    held, paths = prepared(0), []
    os.utime(held.paths[0].parent, (0, 0))
    for number in range(1, 5):
        paths += prepared(number).paths
        os.utime(paths[-1].parent, (number, number))
    assert [path.exists() for path in held.paths + paths] == [True, False, False, True, True]
    monkeypatch.setenv("JAXSAL_CACHE_GB", "0")
    del held
    cache.trim()
    assert [path.name for path in root.glob("prepared/*")] == ["mine"]
