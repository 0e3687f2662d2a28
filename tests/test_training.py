"""The loop, its checkpoints and the fusion pipeline, on a tiny network."""

import json
import os
import shutil
import signal
import subprocess
import sys

import imageio.v3 as iio
import jax
import numpy as np
import optax
import pytest

import jaxsal
from jaxsal.checkpoints import store
from jaxsal.training import loop
from jaxsal.training.config import read_config
from jaxsal.training.parallel import Stepper
from jaxsal.training.workdir import exclusively
from tests.helpers import CONFIGS, assert_trees_close, config_flags, contents, write_scenes

CONFIG = str(CONFIGS / "fusion.py")
TINY = {
    "model.widths": "3",
    "model.face_size": "8",
    "model.start": "random",
    "model.prior": "mean",
    "rotations": "1",
    "train.epochs": "3",
    "train.precision": "float32",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), "sphere", train=8, val=3)


def settings(root, **changes):
    changes = {key.replace("__", "."): str(value) for key, value in changes.items()}
    return read_config(CONFIG, TINY | {"data.root": str(root)} | changes)[0]


def command(root, workdir, *more):
    flags = config_flags(TINY | {"data.root": root})
    return "train", "--config", CONFIG, "--workdir", workdir, *flags, *more


def train_on_one_device(*words):
    """In a new process, because this one has four simulated devices."""
    return subprocess.run(
        [sys.executable, CONFIGS.parent / "train.py", *words],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "1"},
        capture_output=True,
        text=True,
    )


def arrays(workdir, step):
    return [
        store.read_arrays(store.step_folder(workdir, step) / n) for n in ("weights", "optimizer")
    ]


@pytest.fixture(scope="module")
def four_steps(root, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("run")
    jaxsal.train(settings(root), workdir=workdir, stop_after=4)
    return workdir


@pytest.fixture
def workdir(four_steps, tmp_path):
    return shutil.copytree(four_steps, tmp_path / "run")


@pytest.mark.parametrize("stop", [2, 3])
def test_a_stop_changes_nothing(root, four_steps, tmp_path, stop):
    jaxsal.train(settings(root), workdir=tmp_path, stop_after=stop)
    jaxsal.train(settings(root), workdir=tmp_path, stop_after=4 - stop)
    assert store.saved_steps(tmp_path)[-1] == 4
    # A GPU adds scattered gradients in no fixed order.
    slack = 0 if jax.default_backend() == "cpu" else 1e-4
    assert_trees_close(arrays(tmp_path, 4), arrays(four_steps, 4), rtol=slack, atol=slack)


@pytest.mark.slow
def test_four_devices_equal_one_and_their_checkpoint_restores_on_one(
    root, four_steps, tmp_path, capsys
):
    if jax.device_count() < 4:
        pytest.skip("needs four devices")
    jaxsal.train(settings(root), workdir=tmp_path / "one", stop_after=4, devices=jax.devices()[:1])
    jaxsal.train(settings(root), workdir=tmp_path / "both", stop_after=2)
    assert [line[-8:] for line in capsys.readouterr().out.splitlines() if ", on " in line] == [
        "1 × cpu.",
        "4 × cpu.",
    ]
    result = train_on_one_device(*command(root, tmp_path / "both", "--stop-after=2")[1:])
    assert "Resuming at step 2 of 6, on 1 × cpu" in result.stdout and not result.stderr
    for name in ("one", "both"):
        assert_trees_close(arrays(tmp_path / name, 4), arrays(four_steps, 4), rtol=1e-3, atol=1e-5)


@pytest.mark.slow
def test_accumulation_averages_the_parts_gradients(root):
    def update(batch, **changes):
        run = settings(root, **changes)
        stepper = Stepper(run.make_task(), run.train, optax.sgd(1.0), jax.devices()[:1])
        return lambda rows: (
            stepper.step(stepper.initial_state(), {k: v[rows] for k, v in batch.items()}, 0)[
                0
            ].params
        )

    source = settings(root).make_task().prepared[0]
    batch = jax.tree.map(lambda *x: np.stack(x), *(source[i] for i in range(4)))
    plain = update(batch, train__batch_size=2)
    mean = jax.tree.map(lambda a, b: (a + b) / 2, plain([0, 1]), plain([2, 3]))
    assert_trees_close(update(batch, train__accumulate=2)([0, 1, 2, 3]), mean, atol=1e-5)


def test_early_stopping_keeps_the_best_and_the_latest(root, tmp_path, monkeypatch, cli):
    losses = iter([3.0, 1.0, 2.0, 1.5, 0.0])
    monkeypatch.setattr(loop._Loop, "_validate", lambda _: next(losses))
    words = command(root, tmp_path, "--config.train.epochs=9", "--config.train.patience=2")
    assert "no better for 2 epochs" in cli(*words)
    assert store.saved_steps(tmp_path) == [4, 8] and store.find_step(tmp_path).name == "4"
    before = contents(tmp_path)
    assert "Finished" in cli(*words) and contents(tmp_path) == before


def test_ctrl_c_saves(root, workdir, monkeypatch):
    step = Stepper.step
    monkeypatch.setattr(Stepper, "step", lambda *a: signal.raise_signal(signal.SIGINT) or step(*a))
    with pytest.raises(KeyboardInterrupt):
        jaxsal.train(settings(root), workdir=workdir)
    assert store.saved_steps(workdir)[-1] == 5


def test_logs_hold_losses_and_maps(four_steps):
    (events,) = (four_steps / "logs").iterdir()
    for part in (b"loss/training", b"loss/validation", b"prediction_and_truth/2", b"\x89PNG"):
        assert part in events.read_bytes()
    assert b"prediction_and_truth/3" not in events.read_bytes()


def test_nan_leaves_the_last_checkpoint_whole(root, workdir, monkeypatch, cli):
    before, step = contents(workdir / "checkpoints"), Stepper.step

    def poisoned(self, state, batch, *more):
        return step(self, state, batch | {"maps": batch["maps"] * np.nan}, *more)

    monkeypatch.setattr(Stepper, "step", poisoned)
    cli(
        *command(root, workdir),
        fails="loss turned NaN or infinite at step 5; the checkpoint of step 4",
    )
    assert contents(workdir / "checkpoints") == before


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.train.learning_rate=0.5", "train.learning_rate is 0.003 there and 0.5 here"),
        ("--config.train.lerning_rate=1", "did you mean config.train.learning_rate?"),
        ("--config.trian.epochs=1", "did you mean config.train?"),
        ("--config.train.epochs=many", "must be a whole number"),
        ("--config.train.epochs=0", "must be positive"),
        ("--config.model.stacking=piled", "one of stacked, aligned"),
        ("--config.model=big", "a group of settings"),
        ("--config.train.seed", "needs a value"),
        ("--config=nowhere.py", "no such config file"),
        (f"--config={CONFIG}:papre", "no variant 'papre'"),
    ],
)
def test_other_and_misspelt_configs_are_refused(root, workdir, cli, flag, message):
    before = contents(workdir)
    cli(*command(root, workdir, flag), fails=message)
    assert contents(workdir) == before


def test_bad_data_is_named(root, tmp_path, cli):
    data, out = shutil.copytree(root, tmp_path / "data"), tmp_path / "out"
    cli(*command(tmp_path / "absent", out), fails="no such folder")
    image = data / "train/images/train3.png"
    image.write_bytes(image.read_bytes()[:900])
    cli(*command(data, out), fails=f"cannot read {image}")
    image.unlink()
    cli(*command(data, out), fails="train3.png has no image")
    assert not out.exists()


def test_changed_data_and_a_second_process_are_refused(root, tmp_path, cli):
    data, out = shutil.copytree(root, tmp_path / "data"), tmp_path / "out"
    cli(*command(data, out, "--stop-after=1"))
    with exclusively(out):
        cli(*command(data, out), fails="another process")
    shutil.copy(data / "val/images/val0.png", data / "train/images/train0.png")
    assert "validation images too: 1" in cli(*command(data, out), fails="have changed")


def test_a_step_needs_nothing_else(root, workdir, tmp_path, cli):
    step = shutil.move(store.find_step(workdir), tmp_path / "moved")
    table = cli("eval", "--ckpt", step, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["mean"] == summary["fusion_cnn"] and summary["images"] == 3
    assert summary["average"]["cc"] > summary["equator_bias"]["cc"] and "maximum" in table

    truths = [iio.imread(path) / 1.0 for path in (root / "train/maps").iterdir()]
    bias = jaxsal.sphere.equator_bias(np.stack(truths)).reshape(128, 2, 256, 2).mean((1, 3))
    saved = jaxsal.checkpoints.load_model(step).equator_bias[...]
    np.testing.assert_allclose(saved, bias, atol=0.01 * bias.max())


def test_predictions_have_no_seam_and_every_interface_agrees(root, four_steps, tmp_path, cli):
    path = root / "val/images/val0.png"
    cli("predict", path, "--model", four_steps, "--out", tmp_path)
    density = np.load(tmp_path / "val0.npy")
    assert (density * jaxsal.sphere.area_weights((256, 512))).sum() == pytest.approx(1, abs=1e-4)
    steps = np.abs(density - np.roll(density, 1, axis=1)).max(axis=0)
    assert steps[0] <= steps[1:].max()
    batch = jaxsal.load(four_steps)(np.stack([iio.imread(path) / 255] * 2))
    np.testing.assert_allclose(batch[1], density, atol=0.02 * density.max())
    cli("export", four_steps, "--out", tmp_path / "small.safetensors")
    exported = jaxsal.predict(path, model=tmp_path / "small.safetensors")
    np.testing.assert_allclose(exported, density, atol=0.02 * density.max())
    with pytest.raises(jaxsal.InputError, match="takes 360° panoramas"):
        jaxsal.predict(np.zeros((90, 100, 3)), model=four_steps)


def test_damaged_and_newer_checkpoints_are_named(workdir, cli):
    step = store.find_step(workdir)
    shutil.rmtree(step / "weights" / "d")
    cli("eval", "--ckpt", step, fails="is damaged")
    about = step / "about.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"format": 99}))
    cli("eval", "--ckpt", step, fails="has format 99")


def test_the_published_recipes(tmp_path, cli):
    cli("train", "--config", f"{CONFIG}:paper", fails="needs --config.data.root")
    (tmp_path / "checkpoints/0").mkdir(parents=True)
    (tmp_path / "checkpoints/0/about.json").write_text('{"format": 1}')
    fusion, mds = (
        read_config(f"configs/{n}.py:paper", {"data.root": "x"})[0] for n in ("fusion", "mds")
    )
    merge = read_config("configs/merge.py:paper", {"stage1": str(tmp_path)})[0]
    assert (fusion.model.face_size, fusion.model.stacking, fusion.train.epochs) == (
        512,
        "stacked",
        20,
    )
    recipe = lambda t: (t.optimizer, t.learning_rate, t.batch_size, t.epochs, t.patience)
    assert recipe(mds.train) == ("adam8bit", 1e-5, 4, 15, 5)
    assert recipe(merge.train) == ("adamw", 1e-5, 64, 30, 5)


@pytest.mark.slow
def test_the_default_recipe_soon_beats_its_baselines(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shorter = config_flags({"rotations": 1, "train.epochs": 3, "data.exclude": "*[1-4][0-9]"})
    result = train_on_one_device("--config", "configs/fusion.py", *shorter)
    assert result.returncode == 0, result.stderr
    first = result.stdout.splitlines()[0]
    assert "synthetic sample" in first and "configs/fusion.py:paper" in first
    cli("eval", "--ckpt", "runs/fusion", "--out", ".")
    summary = json.loads((tmp_path / "summary.json").read_text())
    for baseline in ("average", "equator_bias"):
        assert summary["mean"]["cc"] > summary[baseline]["cc"]
        assert summary["mean"]["kld"] < summary[baseline]["kld"]
