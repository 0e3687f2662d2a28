"""Both stages of MDS-ViTNet, on a tiny network."""

import json

import jax
import numpy as np
import optax
import pytest

import jaxsal
from jaxsal.checkpoints import load_model, store
from jaxsal.nn.weights import get_weights, weights_digest
from jaxsal.training.config import read_config
from jaxsal.training.parallel import Stepper
from tests import layouts
from tests.helpers import assert_trees_close, config_flags, write_scenes

TINY = {
    "model.trunk": "random",
    "model.trunk_width": "8",
    "model.trunk_depths": "1,1,1",
    "model.input_size": "(32, 64)",
    "model.encoder_widths": "8,8,8",
    "model.encoder_heads": "1,1,1",
    "model.decoder_widths": "8,8,8,8",
    "model.feature_norm": "True",
    "model.feature_dropout": "0.1",
    "model.sampled_tokens": "16",
    "train.learning_rate": "3e-3",
    "train.epochs": "4",
    "train.precision": "float32",
}
FROZEN = {"model.freeze_trunk": "True", "train.augment": "False"}

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_compiles")]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    root = write_scenes(tmp_path_factory.mktemp("flat") / "scenes", "flat", train=8, val=2)
    return TINY | {"data.root": str(root)}


def test_both_published_recipes_and_their_table(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layouts.write_salicon(tmp_path / "data/salicon", train=3, val=2)
    layouts.write_cat2000(tmp_path / "data/cat2000")
    cli("train", "--config", "configs/merge.py", fails="no first-stage run in runs/mds")
    flags = config_flags(TINY | {"data.root": "data", "train.batch_size": 1})
    out = cli("train", "--config", "mds:paper", "--workdir", "runs/mds", *flags)
    losses = [float(line.split()[4][:-1]) for line in out.splitlines() if line.startswith("epoch")]
    assert "6 training and 3 validation" in out and losses[-1] < losses[0] - 1
    flags = config_flags({"stage1": "runs/mds", "model.widths": "4,4,4", "train.batch_size": 1})
    merge = "train", "--config", "merge:paper", "--workdir", "runs/merge", "--stop-after=6"
    assert "6 training" in cli(*merge, *flags)
    assert [store.saved_steps(tmp_path / "runs" / name)[-1] for name in ("mds", "merge")] == [24, 6]

    first, second = (load_model(tmp_path / "runs" / name) for name in ("mds", "merge"))
    assert first.merge is None and weights_digest(first.network) == weights_digest(second.network)
    optimizer = store.read_arrays(store.find_step(tmp_path / "runs/mds") / "optimizer")
    assert {np.int8, np.uint8} < {array.dtype.type for array in optimizer.values()}

    table = cli("eval", "--ckpt", "runs/merge", "--out", ".")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert "threshold AUC" in table and summary["mean"] == summary["merged"]
    assert summary["decoder_1"] != summary["decoder_2"] != summary["merged"]


def test_random_choices_do_not_depend_on_the_devices(tiny):
    if jax.device_count() < 4:
        pytest.skip("needs four devices")
    run = read_config("configs/mds.py", tiny | {"model.stochastic_depth": "0.9"})[0]
    task, states = run.make_task(), []
    batch = jax.tree.map(lambda *x: np.stack(x), *(task.prepared[0][i] for i in range(4)))
    for count in (1, 4):
        stepper = Stepper(task, run.train, optax.sgd(0.01), jax.devices()[:count])
        states.append(jax.device_get(stepper.step(stepper.initial_state(), batch, 5)))
    assert_trees_close(*states, atol=2e-3, rtol=1e-3)
    assert abs(stepper.step(stepper.initial_state(), batch, 6)[1] - states[1][1]) > 0.01


def test_cached_features_equal_live_ones_and_the_trunk_stays_frozen(tiny, tmp_path):
    cached, live = (
        read_config("configs/mds.py", tiny | FROZEN | {"train.cache_frozen": flag})[0]
        for flag in ("True", "False")
    )
    losses = []
    for run in (cached, live):
        task = run.make_task()
        stepper = Stepper(task, run.train, optax.sgd(0.1), jax.devices()[:1])
        batch = {name: array[None] for name, array in task.prepared[1][0].items()}
        assert ("image" in batch) == (run is live)
        losses.append(stepper.validate(stepper.initial_state(), batch).loss)
    np.testing.assert_allclose(*losses, rtol=1e-3)

    jaxsal.train(cached, workdir=tmp_path, stop_after=2, devices=jax.devices()[:1])
    before, after = get_weights(task.model), get_weights(load_model(tmp_path))
    changed = {name.split(".")[1] for name in before if (before[name] != after[name]).any()}
    assert changed == {"decoder1", "decoder2", "feature_norms"}


def test_cached_features_cannot_be_augmented(cli):
    words = "train", "--config", "configs/mds.py", "--config.train.cache_frozen=True"
    cli(*words, fails="cannot be augmented")
    cli(*words, "--config.train.augment=False", fails="needs model.freeze_trunk")
