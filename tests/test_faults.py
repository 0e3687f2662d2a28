"""Kills, a full disk, damage, old checkpoints and several processes."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import jaxsal
from jaxsal.checkpoints import store
from jaxsal.data.synthetic import render
from jaxsal.trunks.hub import read_tensors
from tests.helpers import (
    CONFIGS,
    RELEASED,
    assert_trees_close,
    config_flags,
    contents,
    write_scenes,
)

FLAGS = {"model.widths": 3, "model.face_size": 8, "train.batch_size": 2}
FLAGS |= {"model.start": "random", "model.view_size": 64, "rotations": 1}
# Each restart costs ten seconds, so only a few are made unless this asks for more.
KILLS = int(os.environ.get("JAXSAL_TEST_KILLS", 2))

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    root = write_scenes(tmp_path_factory.mktemp("scenes"), "sphere", train=4, val=3)
    changes = FLAGS | {"data.root": root, "train.epochs": 4 * KILLS + 4}
    flags = config_flags(changes)

    def launch(workdir, *more):
        words = [
            sys.executable,
            "-u",
            CONFIGS.parent / "train.py",
            "--config",
            "fusion",
            "--workdir",
            workdir,
        ]
        environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1", "JAX_PLATFORMS": "cpu"}
        return subprocess.Popen(
            [*words, *flags, *more],
            env=environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    return launch


def finish(process, status=0):
    out, err = process.communicate(timeout=200)
    assert process.returncode == status, err
    return out + err


def last_weights(workdir):
    return store.read_arrays(store.step_folder(workdir, store.saved_steps(workdir)[-1]) / "weights")


def await_epoch(process):
    assert any(line.startswith("epoch") for line in process.stdout), process.stderr.read()


@pytest.fixture(scope="module")
def unbroken(start, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("run")
    finish(start(workdir))
    return last_weights(workdir)


@pytest.mark.slow
def test_kills_a_full_disk_and_sigterm_lose_nothing(start, unbroken, tmp_path):
    import resource

    rng = np.random.default_rng(0)
    process = start(tmp_path)
    await_epoch(process)
    process.send_signal(signal.SIGTERM)
    assert f"Saved step {store.saved_steps(tmp_path)[-1] if process.wait() else None}" in finish(
        process, 130
    )

    before, process = contents(tmp_path / "checkpoints"), start(tmp_path)
    assert any(line.startswith("Resuming") for line in process.stdout)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2000, 2000))
    error = process.stderr.read()
    assert re.fullmatch("jaxsal: cannot write .*File too large.*\n", error), error
    finish(process, 1)
    assert contents(tmp_path / "checkpoints") == before

    for _ in range(KILLS):
        process = start(tmp_path)
        await_epoch(process)  # A save begins here, and takes about a tenth of a second.
        time.sleep(rng.uniform(0, 0.3))
        process.kill()
        finish(process, -signal.SIGKILL)
    finish(start(tmp_path))
    assert_trees_close(last_weights(tmp_path), unbroken, rtol=0)
    assert not list(tmp_path.glob("checkpoints/.*"))


@pytest.mark.slow
def test_two_processes_equal_one(start, unbroken, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"--coordinator=127.0.0.1:{free.getsockname()[1]}"
    first, second = map(
        finish, [start(tmp_path, address, "--processes=2", f"--process={i}") for i in range(2)]
    )
    assert "on 2 × cpu" in first and "epoch" not in second
    assert_trees_close(last_weights(tmp_path), unbroken, rtol=2e-3, atol=1e-4)


def test_a_changed_weight_is_noticed(tmp_path):
    store.save_step(tmp_path / "step", jaxsal.checkpoints.load_model(RELEASED / "format1"), {})
    about = json.loads((tmp_path / "step/about.json").read_text())
    about["checksums"]["weights"] ^= 1
    (tmp_path / "step/about.json").write_text(json.dumps(about))
    with pytest.raises(jaxsal.InputError, match="is damaged"):
        jaxsal.load(tmp_path / "step")


def test_a_truncated_download_is_named(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes((RELEASED / "format1.safetensors").read_bytes()[:-9])
    with pytest.raises(jaxsal.InputError, match=f"{path} is not a whole"):
        read_tensors(path)


@pytest.mark.parametrize("name", ["format1", "format1.safetensors"])
def test_what_the_first_release_wrote_predicts_as_it_did(name):
    expected = np.load(RELEASED / "format1.npy")
    density = jaxsal.predict(
        render("sphere", np.random.default_rng(5))[0], model=RELEASED / name, sphere_width=64
    )
    np.testing.assert_allclose(density, expected, atol=0.01 * expected.max())


def test_a_released_run_knows_the_images_of_the_shipped_model_under_it(tmp_path):
    step, load = (
        shutil.copytree(RELEASED / "format1", tmp_path / "step"),
        jaxsal.checkpoints.load_model,
    )
    assert not load(step).training_images
    (step / "about.json").write_text((step / "about.json").read_text().replace('"gbvs"', '"lite"'))
    assert load(step).training_images == load("lite-0.2").training_images != b""
