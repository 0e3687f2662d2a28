"""Images of any shape, and the windows on long ones."""

import logging

import imageio.v3 as iio
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsal
from jaxsal.checkpoints import load_model
from jaxsal.data import DataSettings, read_split
from jaxsal.image.windows import strip_map
from jaxsal.inference.predictor import Predictor
from jaxsal.io.pictures import write_map
from jaxsal.models.readout.shapes import is_strip, nearest_shape
from jaxsal.training.config import read_config
from tests.helpers import correlation, photo, uniform


@pytest.fixture(scope="module")
def lite():
    return Predictor(load_model("lite"))


@pytest.mark.parametrize(("usual", "stride"), [((288, 384), 32), ((336, 448), 14), ((64, 96), 32)])
def test_shapes_are_few_settled_and_no_dearer_than_the_usual_one(usual, stride):
    sides = np.exp(np.random.default_rng(0).uniform(0, 10, (2000, 2))).astype(int)
    chosen = {tuple(shape): nearest_shape(tuple(shape), usual, stride) for shape in sides.tolist()}
    whole = {size for size in chosen.values() if not is_strip(size)}
    assert len(whole) <= 5 and all(np.prod(size) <= np.prod(usual) for size in whole)
    for shape, size in chosen.items():
        assert nearest_shape(size, usual, stride) == size and is_strip(size) == is_strip(shape)
        assert max(size) <= max(4 * max(shape), 3 * max(usual))
        if min(shape) >= 400:
            assert 0.6 < size[0] / size[1] * shape[1] / shape[0] < 1.67


@pytest.mark.parametrize("shape", [(20, 6), (8, 21)])
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_windows_that_agree_blend_into_the_whole(shape, wrap):
    images = uniform(2, *shape, 1)
    whole = wrap(lambda x: strip_map(lambda window: window[..., 0], x, (8, 6)))(images)
    assert_allclose(np.log(whole), (images - images.max((1, 2), keepdims=True))[..., 0], atol=1e-5)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_long_image_is_seen_as_its_parts_are_by_one_program(lite, axis, caplog):
    jaxsal.predict(np.concatenate([photo()] * 5, axis), model=lite)
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        for count in (4, 9):
            pixels = np.concatenate([photo()] * count, axis)
            density = jaxsal.predict(pixels, model=lite, projection="flat")
    assert "Compiling" not in caplog.text
    alone = jaxsal.predict(photo(), model=lite)
    assert min(correlation(part, alone) for part in np.split(density, 9, axis)) > 0.7


def test_a_blank_part_of_a_long_image_stays_empty(lite):
    pixels = np.full((240 * 6, 320, 3), 250, np.uint8)
    pixels[960:1200] = photo()
    assert jaxsal.predict(pixels, model=lite)[960:1200].sum() > 0.6


@pytest.mark.slow
def test_a_long_image_is_the_same_under_jit_and_has_a_gradient(lite):
    pixels = np.concatenate([photo((288, 384))] * 4) / np.float32(255)
    model = jaxsal.load(lite)
    assert correlation(jax.jit(model)(pixels), jaxsal.predict(pixels, model=lite)) > 0.9999
    slope = jax.jit(jax.grad(lambda x: model(x)[:288].sum()))(pixels)
    assert np.isfinite(slope).all() and slope.any()


def test_training_takes_each_shape_and_window_with_its_own_truth(tmp_path):
    """Each image is its own map, so that they can be compared after any cutting and mirroring."""
    for split, shapes in {"train": [(120, 160), (160, 120), (640, 160)], "val": [(90, 90)]}.items():
        (tmp_path / split / "images").mkdir(parents=True)
        for index, shape in enumerate(shapes):
            pixels = photo(shape)[:: 1 if split == "train" else -1, :, 1]
            iio.imwrite(tmp_path / split / f"images/{index}.png", pixels)
            write_map(tmp_path / split / f"maps/{index}.png", pixels)
    changes = {"data.root": tmp_path, "start": "lite", "teacher": "", "guide": "", "mirror": True}
    training, _ = read_config("lite:tuned", changes)[0].make_task().prepared
    rows = [training[index] for index in range(len(training))]
    assert [row["image"].shape[:2] for row in rows] == training.shapes
    assert len(rows) == 2 * (2 + 9) == 4 + sum(row["along"][0] for row in rows)
    for row in rows:
        height, width = row["truth"].shape
        small = row["image"][..., 0].reshape(height, 4, width, 4).mean((1, 3))
        assert correlation(small, row["truth"]) > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("axis", [0, 1])
def test_eight_photographs_in_a_row_keep_their_scores(lite, shared, axis):
    examples = read_split(DataSettings(str(shared / "flat/osie"), 19.2), "val").examples[:8]
    density = jaxsal.predict(np.concatenate([e.pixels() for e in examples], axis), model=lite)
    parts = zip(np.split(density, 8, axis), examples, strict=True)
    assert np.mean([correlation(part, example.truth()) for part, example in parts]) > 0.7
