"""Prediction and evaluation with the models that need no training."""

import csv
import json
import shutil
import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import pytest
from scipy import stats

import jaxsal
from jaxsal.nn.family import named_models
from tests.helpers import contents, correlation, uniform, write_scenes


@pytest.fixture
def root(tmp_path):
    return write_scenes(tmp_path / "data", "flat", val=2)


def test_predict_writes_three_files_and_goes_on_past_a_bad_image(root, tmp_path, cli):
    images, out = root / "val/images", tmp_path / "out"
    for name in ("broken.jpg", "notes.txt", ".hidden.png"):
        (images / name).write_text("not an image")
    cli("predict", images, "--model", "gbvs", "--out", out, fails="broken.jpg")
    density = np.load(out / "val1.npy")
    assert len(list(out.glob("val*"))) == 6 and iio.imread(out / "val1.overlay.jpg").shape == (
        192,
        256,
        3,
    )
    assert density.dtype == np.float32 and density.sum() == pytest.approx(1)
    np.testing.assert_allclose(
        iio.imread(out / "val1.png") / 65535, density / density.max(), atol=1e-4
    )
    pixels = iio.imread(images / "val1.png")
    for same in (jaxsal.predict(pixels / 255, model="gbvs"), jaxsal.load("gbvs")(pixels / 255)):
        np.testing.assert_allclose(same, density, atol=1e-3 * density.max())


def test_predict_overwrites_no_input(root, tmp_path, cli):
    images, before = root / "val/images", contents(root)
    cli("predict", images, "--model", "gbvs", "--out", images, fails="is an input")
    cli("predict", images, "--model", "gvbs", "--out", tmp_path, fails="nor one of lite, best")
    cli("predict", tmp_path / "absent.jpg", "--out", tmp_path, fails="no such file")
    cli("predict", images, "--save", "gif", "--out", tmp_path, fails="choose from npy")
    assert contents(root) == before
    shutil.copy(images / "val0.png", tmp_path)
    cli("predict", images, "--model", "gbvs", "--out", tmp_path, fails="not an earlier output")
    for _ in range(2):
        cli("predict", images, "--model", "gbvs", "--out", tmp_path / "out")


def test_tiny_blank_and_wrongly_scaled_arrays():
    assert jaxsal.predict(uniform(9, 7), model="gbvs").sum() == pytest.approx(1)
    np.testing.assert_allclose(jaxsal.predict(np.zeros((4, 5, 3)), model="bms"), 1 / 20)
    with pytest.raises(jaxsal.InputError, match=r"floats in \[0, 1\]"):
        jaxsal.predict(255 * uniform(9, 7, 3), model="gbvs")


def test_a_flat_model_sees_across_a_panoramas_edge():
    erp = np.full((1100, 2200, 3), 128, np.uint8)
    erp[500:560, :30] = erp[500:560, -30:] = 255, 0, 0
    density = jaxsal.predict(erp, model="gbvs")
    assert density.shape == (1024, 2048)
    peaks = density.max(axis=0)
    assert min(peaks[0], peaks[-1]) > 0.8 * density.max() > 5 * peaks[1024]


def test_eval_scores_saved_maps_of_any_size(root, tmp_path, cli):
    for folder in ("images", "maps"):
        (root / "val" / folder / "val1.png").rename(root / "val" / folder / "=1+1.png")
    shutil.copy(root / "val/images/val0.png", root / "val/images/unseen.png")
    (root / "val/fixations.csv").write_text("image,x,y\nval0,100,50\n")
    saved = shutil.copytree(root / "val/maps", tmp_path / "saved")
    noise, truth = uniform(192, 256), iio.imread(saved / "val0.png")
    np.save(saved / "val0.npy", noise)
    iio.imwrite(saved / "=1+1.png", iio.imread(saved / "=1+1.png").repeat(2, 0).repeat(3, 1))

    words = "eval", "--predictions", saved, "--data", root / "val", "--out", tmp_path
    assert "1 without truth skipped" in cli(*words)
    formula, random = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert formula["image"] == "'=1+1" and float(formula["cc"]) > 0.999 and formula["nss"] == ""
    assert float(random["cc"]) == pytest.approx(correlation(noise, truth), abs=1e-5)
    assert float(random["kld"]) == pytest.approx(
        stats.entropy(truth.ravel(), noise.ravel()), abs=1e-4
    )
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["mean"]["nss"] == pytest.approx(stats.zscore(noise, None)[50, 100], abs=1e-4)
    assert summary["skipped"] == ["unseen"]

    (saved / "=1+1.png").unlink()
    cli(*words, fails="no prediction for =1+1.png")
    shutil.rmtree(root / "val/maps")
    cli(*words, fails="--sigma")
    assert "blurred by 9 px" in cli(*words, "--sigma", 9)


@pytest.mark.slow
def test_mds_small_is_small_and_finds_the_discs(imagenet_trunk, root):
    assert named_models()["mds-small"].stat().st_size <= 10**7
    density = jaxsal.predict(root / "val/images/val0.png", model="mds-small")
    assert correlation(density, iio.imread(root / "val/maps/val0.png")) > 0.5
    # Floats for both: from a file, `predict` rounds the resized image to 8 bits.
    pixels = iio.imread(root / "val/images/val0.png") / 255
    assert (
        correlation(jaxsal.load("mds-small")(pixels), jaxsal.predict(pixels, model="mds-small"))
        > 0.999
    )


def test_the_blocks_import_without_flax_or_tfds_and_change_no_setting():
    code = """
import sys, jaxsal, jaxsal.cli
assert "jax" not in sys.modules
import jax
before = dict(jax.config.values)
jaxsal.sphere, jaxsal.losses, jaxsal.metrics, jaxsal.classic, jaxsal.viewport
assert not {"flax", "tensorflow_datasets"} & set(sys.modules) and jax.config.values == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)
