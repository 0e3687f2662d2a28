"""The readouts on the sphere: one pass, its training, and fusion that starts at the average."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsal
from jaxsal import sphere
from jaxsal.checkpoints import load_model
from jaxsal.inference.predictor import Predictor
from jaxsal.io.pictures import write_map
from jaxsal.models.readout.panoramas import SPHERE_SHAPE, joined, pictures_of
from jaxsal.nn.weights import get_weights
from jaxsal.training.config import read_config
from tests.helpers import assert_trees_close, correlation, directions, panorama, write_scenes


@pytest.mark.parametrize("band", [(352, 896), (384, 768)])
def test_a_band_is_put_back_where_it_was_taken_from(band):
    scores = pictures_of(directions((448, 896)).astype(np.float32) / 2 + 0.5, 0, band)
    whole = 2 * joined(jnp.moveaxis(scores, -1, 0), band) - 1
    assert_allclose(np.moveaxis(whole, 0, -1)[16:-16], directions(SPHERE_SHAPE)[16:-16], atol=0.015)


def test_the_two_ends_of_a_band_meet_without_a_step():
    ramp = jnp.broadcast_to(jnp.linspace(0, 1, 124), (1, 44, 124))
    ring = joined(ramp, (352, 896))[64]
    assert np.abs(ring - np.roll(ring, 1)).max() < 0.06


@pytest.mark.slow
def test_fine_tuning_tells_the_target_and_sees_what_prediction_sees(tmp_path):
    """The truth is the model's own answer, which therefore no epoch can beat."""
    for target in ("gaze", "head"):
        root = write_scenes(tmp_path / target, "sphere", train=2, val=1)
        for image in root.glob("*/images/*"):
            own = jaxsal.predict(image, target=target, sphere_width=256)
            write_map(image.parents[1] / "maps" / image.name, own)
        changes = {"data.root": root, "train.epochs": 1, "train.learning_rate": 0.05}
        task = read_config("finetune", changes)[0].make_task()
        assert task.model.settings.target == target
    task.model.eval()
    batch = {name: jnp.asarray(x)[None] for name, x in task.prepared[1][0].items()}
    assert task.loss(task.model, batch, None).loss < 1e-3

    model = jaxsal.train("finetune", workdir=tmp_path / "run", overrides=changes)
    assert_trees_close(*(dict(get_weights(m)) for m in (model, task.model)))
    tuned = jaxsal.predict(image, model=tmp_path / "run", sphere_width=256)
    assert_allclose(tuned, own, rtol=1e-4)


@pytest.mark.slow
def test_a_band_is_distilled_beside_the_flat_readout(tmp_path):
    root = write_scenes(tmp_path / "data", "sphere", train=1, val=1)
    changes = {"start": "lite-0.2", "teacher": "lite-0.2", "model.band": "96,256", "rotations": 3}
    changes |= {"data.root": root, "unlabelled": root / "val/images", "train.epochs": 1}
    model = jaxsal.train("lite:sphere", workdir=tmp_path / "run", overrides=changes)
    before, after = get_weights(load_model("lite-0.2")), get_weights(model)
    for name, values in before.items():
        assert_array_equal(after[name], values)
    head = "members.0.head.kernel"
    assert correlation(after[f"panorama.{head}"], before[f"readout.{head}"]) > 0.9
    assert (after[f"panorama.{head}"] != before[f"readout.{head}"]).any() and model.takes_target


def test_the_default_fusion_starts_as_the_average():
    task = read_config("fusion", {"model.widths": "2,", "model.view_size": 64})[0].make_task()
    task.initialise()
    task.model.eval()
    maps = Predictor(task.model).maps(panorama(), "sphere", baselines=True)
    own, average = (sphere.to_density(maps[name]) for name in ("fusion_cnn", "average"))
    assert_allclose(own, average, atol=2e-3 * average.max())


@pytest.mark.slow
def test_folds_score_the_start_under_the_target_that_was_learned(tmp_path):
    root = write_scenes(tmp_path / "data", "sphere", train=4, val=2)
    for image in root.glob("*/images/*"):
        own = jaxsal.predict(image, target="head", sphere_width=256)
        write_map(image.parents[1] / "maps" / image.name, own)
    changes = {"data.root": root, "train.epochs": 1}
    folds = jaxsal.training.cross_validate("finetune", 2, workdir=tmp_path, overrides=changes)
    assert folds.summary["lite-0.3"]["cc"] > 0.999
