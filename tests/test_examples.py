"""The programs in examples/, and the guards on a run that depends on a user's code."""

import ast
import json
import re
import shutil
import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import pytest

import jaxsal
from jaxsal import InputError
from jaxsal.checkpoints import load_model
from jaxsal.nn.weights import get_weights
from tests.helpers import CONFIGS, PICTURES, assert_trees_close, photo, write_scenes

ROOT = CONFIGS.parent
EXAMPLES = ROOT / "examples"
NETWORK = EXAMPLES / "own_network.py"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(*words, status=0):
    """In a new process, which has registered nothing."""
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_only_public_names_are_used(path):
    for node in ast.walk(ast.parse(path.read_text())):
        assert "jaxsal" not in (getattr(node, "module", None) or "")
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "jaxsal":
            assert node.attr in jaxsal.__all__
        if isinstance(node, ast.Attribute) and re.fullmatch(
            r"jaxsal\.\w+", ast.unparse(node.value)
        ):
            module = getattr(jaxsal, node.value.attr)
            assert node.attr in getattr(module, "__all__", dir(module))


@pytest.mark.slow
def test_ones_own_network_is_trained_resumed_scored_and_used(tmp_path, cli):
    python(ROOT / "train.py", "--config", NETWORK, "--stop-after", 20)
    out = python(ROOT / "train.py", "--config", NETWORK)
    assert "Resuming at step 20" in out and f"--code {NETWORK}" in out
    unbroken = jaxsal.train(NETWORK, workdir="unbroken")
    assert_trees_close(
        get_weights(unbroken), get_weights(load_model("runs/own_network")), atol=1e-5
    )

    words = ROOT / "eval.py", "--ckpt", "runs/own_network", "--out", "."
    assert "--code FILE.py" in python(*words, status=1)
    python(*words, "--code", NETWORK)
    assert summary(tmp_path)["tiny"]["cc"] > 0.85
    cli("export", "runs/own_network", "--out", "tiny.safetensors")
    density = jaxsal.predict(PICTURES / "panorama.jpg", model="tiny.safetensors")
    assert (density * jaxsal.sphere.area_weights(density.shape)).sum() == pytest.approx(1, abs=1e-4)
    with pytest.raises(InputError, match="--include-training"):
        jaxsal.evaluate(
            "tiny.safetensors",
            next(iter(jaxsal.data.read_split("", "train").examples)).image.parents[1],
        )


@pytest.mark.slow
def test_ones_own_trunk(tmp_path, cli):
    cli("train", "--config", EXAMPLES / "own_trunk.py")
    python(
        ROOT / "eval.py",
        "--ckpt",
        "runs/own_trunk",
        "--code",
        EXAMPLES / "own_trunk.py",
        "--out",
        ".",
    )
    assert summary(tmp_path)["mean"]["cc"] > summary(tmp_path)["centre_prior"]["cc"] + 0.2


@pytest.mark.slow
def test_ones_own_loss():
    out = python(EXAMPLES / "own_loss.py")
    losses = list(map(float, re.findall(r"validation loss ([\d.]+)", out)))
    # An even map of 24×32 costs this much a fixation, and has a CC of 0.
    assert 4 < losses[-1] < losses[0] < np.log(24 * 32) + 1 and "| tiny" in out


@pytest.mark.slow
def test_ones_own_metric(tmp_path):
    python(EXAMPLES / "own_metric.py")
    found = summary(tmp_path / "out/own_metric")
    assert found["gbvs"]["top_tenth"] > found["centre_prior"]["top_tenth"] > 0.1
    assert "highest tenth" in (tmp_path / "out/own_metric/report.html").read_text()


@pytest.mark.slow
def test_ones_own_loop():
    before, after = map(
        float, re.findall(r"0\.\d+", python(EXAMPLES / "own_loop.py").splitlines()[-1])
    )
    assert after > before + 0.04


@pytest.mark.slow
def test_ones_own_reader(tmp_path):
    (tmp_path / "data/val").mkdir(parents=True)
    iio.imwrite("data/val/cat.jpg", photo())
    (tmp_path / "data/val/cat.txt").write_text("120 95\n")
    code = "--code", EXAMPLES / "own_reader.py"
    python(ROOT / "eval.py", "--model", "lite", "--data", "data", *code, "--out", ".")
    density = jaxsal.predict("data/val/cat.jpg")
    expected = (density[95, 120] - density.mean()) / density.std()
    assert summary(tmp_path)["mean"]["nss"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.usefixtures("quick_compiles")
def test_a_finished_run_refuses_more_images_or_another_loss(tmp_path):
    root, loss = write_scenes(tmp_path / "data", "flat", train=3, val=1), tmp_path / "mine.py"
    loss.write_text("def loss(prediction, truth): return -(prediction * truth).sum((1, 2))")
    changes = {
        "data.root": root,
        "train.epochs": 1,
        "train.batch_size": 1,
        "train.loss": f"{loss}:loss",
    }
    train = lambda: jaxsal.train(NETWORK, workdir="run", overrides=changes)
    first = get_weights(train())
    loss.write_text(loss.read_text() + "  # Only a comment.")
    assert_trees_close(get_weights(train()), first, rtol=0)
    loss.write_text(loss.read_text().replace("-(", "-2 * ("))
    with pytest.raises(InputError, match="loss function has changed"):
        train()
    iio.imwrite(root / "train/images/new.png", photo())
    shutil.copy(root / "train/maps/train0.png", root / "train/maps/new.png")
    with pytest.raises(InputError, match="the data or the starting weights have changed"):
        train()


@pytest.mark.slow
def test_an_edited_base_is_refused_even_through_a_helper(tmp_path):
    root, base = write_scenes(tmp_path / "data", "sphere", train=1, val=1), tmp_path / "base.py"
    changes = {
        "data.root": root,
        "model.base": f"{base}:vivid",
        "model.widths": 3,
        "train.batch_size": 1,
    }
    base.write_text("POWER = 1\ndef vivid(image): return (image.max(-1) - image.min(-1)) ** POWER")
    jaxsal.train("fusion", workdir="run", overrides=changes, stop_after=1)
    base.write_text(base.read_text().replace("= 1", "= 2"))
    with pytest.raises(InputError, match="the base or the loss function has changed"):
        jaxsal.train("fusion", workdir="run", overrides=changes)
