"""Exported files under ONNX Runtime, against `jaxsal.predict`."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import jaxsal
from jaxsal.checkpoints import load_model
from jaxsal.checkpoints.compact import write_compact
from tests.helpers import CONFIGS, PICTURES, correlation, panorama, photo

onnxruntime = pytest.importorskip("onnxruntime")


def assert_agrees(path, images, **options):
    session = onnxruntime.InferenceSession(path)
    for image in images:
        batch = np.stack([image, image[:, ::-1]])
        (densities,) = session.run(None, {"images": batch / np.float32(255)})
        for density, own in zip(densities, batch, strict=True):
            expected = jaxsal.predict(own, **options)
            assert correlation(density, expected) > 0.998
            assert density.sum() == pytest.approx(expected.sum(), rel=2e-3)


@pytest.mark.slow
def test_lite_takes_any_shape_and_runs_without_jax(tmp_path, cli):
    cli("export", "lite", "--out", path := tmp_path / "lite.onnx")
    shapes = (480, 640), (333, 250), (720, 1280), (301, 299), (1700, 400), (300, 1100)
    assert_agrees(path, map(photo, shapes), projection="flat")
    assert path.stat().st_size < 20e6

    example = CONFIGS.parent / "examples/onnx_without_jax.py"
    program = "import sys, runpy; sys.modules.update(jax=None, jaxsal=None); "
    program += "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    words = example, path, PICTURES / "photo.jpg", tmp_path / "map.png"
    subprocess.run([sys.executable, "-c", program, *words], check=True)
    assert correlation(Image.open(words[-1]), jaxsal.predict(words[2])) > 0.998


@pytest.mark.slow
def test_the_sphere(tmp_path, cli):
    model, target, path = "lite", "head", tmp_path / "sphere.onnx"
    cli("export", model, "--projection", "sphere", "--target", target, "--out", path)
    assert_agrees(path, map(panorama, [(512, 1024), (300, 600)]), model=model, target=target)


@pytest.mark.slow
def test_a_model_of_ones_own_over_dinov2(hub, tmp_path, cli):
    model = load_model("best")
    model.readout.members[0].head.kernel[...] *= -1
    model.settings = replace(model.settings, keeps_aspect=False)
    write_compact(model, own := tmp_path / "own.safetensors")
    cli("export", own, "--out", tmp_path / "own.onnx")
    assert_agrees(tmp_path / "own.onnx", [photo((300, 400))], model=own)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("gbvs",), "no ONNX form"),
        (("fusion", "--projection", "flat"), "360° model"),
        (("lite", "--target", "head"), "--projection sphere"),
        (("lite",), "exists already"),
    ],
)
def test_refusals_leave_the_folder_as_it_was(words, message, tmp_path, cli):
    (path := tmp_path / "mine.onnx").write_text("mine")
    cli("export", *words, "--out", path, fails=message)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "mine"
