import imageio.v3 as iio
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxsal import InputError, classic
from jaxsal.classic.graph_based import feature_maps
from tests.helpers import correlation

each_model = pytest.mark.parametrize("model", [classic.gbvs, classic.bms], ids=["gbvs", "bms"])


def scenes():
    """A vivid square, a faint one and nothing."""
    images = np.full((3, 128, 160, 3), 0.5, np.float32)
    images[0, 30:46, 100:116] = 1, 0, 0
    images[1, 80:96, 40:56] = 0.55
    return images


@pytest.mark.parametrize("photo", ["astronaut", "chelsea", "coffee"])
@pytest.mark.parametrize(("name", "least"), [("gbvs", 0.999), ("bms", 0.995)])
@pytest.mark.slow
def test_against_the_original_programs(shared, name, least, photo):
    expected = iio.imread(shared / "reference" / name / f"{photo}.png")
    actual = getattr(classic, name)(iio.imread(shared / f"reference/inputs/{photo}.png") / 255)
    assert correlation(actual, expected) >= least
    assert_allclose(actual, expected / np.iinfo(expected.dtype).max, atol=0.06)


@pytest.mark.parametrize(
    ("photo", "suffix"), [("astronaut", ""), ("chelsea", "_nobias"), ("coffee", "")]
)
@pytest.mark.slow
def test_uhm_against_the_original_program(shared, photo, suffix):
    actual = classic.uhm(
        iio.imread(shared / f"reference/inputs/{photo}.png"), centre_prior=not suffix
    )
    assert correlation(actual, iio.imread(shared / f"reference/uhm/{photo}{suffix}.png")) >= 0.97


def test_uhm_finds_the_odd_one_out_and_keeps_an_empty_view_dark():
    maps = np.asarray(classic.uhm(scenes(), jointly=True))
    row, column = np.unravel_index(maps[0].argmax(), (128, 160))
    assert 28 <= row < 52 and 94 <= column < 118 and maps[2].max() < 0.2


@pytest.mark.slow
def test_each_gbvs_feature_against_the_original(shared):
    expected = np.load(shared / "reference/gbvs/coffee_stages.npz")["features"]
    actual = jax.jit(feature_maps)(iio.imread(shared / "reference/inputs/coffee.png") / 255)
    assert min(map(correlation, actual, expected)) > 0.995


@each_model
def test_the_odd_one_out_wins_and_a_blank_image_is_finite(model):
    maps = np.asarray(model(scenes()))
    row, column = np.unravel_index(maps[0].argmax(), (128, 160))
    assert 28 <= row < 48 and 98 <= column < 118
    assert np.isfinite(maps).all() and maps.min() >= 0 and maps.max() <= 1 + 1e-6
    assert_allclose(maps[1], model(scenes()[1]), atol=1e-4)


@each_model
@pytest.mark.slow
def test_jointly_an_empty_view_stays_dark(model):
    maps = model(scenes(), jointly=True)
    assert maps[0].max() > 0.9 and maps[2].max() < 0.05


def test_gbvs_refuses_small_images():
    with pytest.raises(InputError, match="128"):
        classic.gbvs(np.zeros((100, 200, 3)))


@pytest.mark.parametrize("model", [classic.gbvs, classic.bms, classic.uhm])
def test_known_pixels_out_of_range_are_refused(model):
    spoiled = np.tile(scenes(), (1, 3, 3, 1))
    spoiled[1, 100, 100, 1] = np.nan
    for images in (255 * scenes(), scenes() - 0.5, spoiled, jax.numpy.asarray(spoiled)):
        with pytest.raises(InputError, match="pixels must be"):
            model(images)


@pytest.mark.slow
@pytest.mark.parametrize("model", [classic.gbvs, classic.bms, classic.uhm])
def test_traced_pixels_out_of_range_give_a_nan_map(model):
    images = scenes()
    images[0, 50, 50, 1], images[2, 9, 9, 2] = 2, np.nan
    maps = np.asarray(jax.jit(model)(images))
    assert np.isnan(maps[::2]).all()
    assert_allclose(maps[1], model(images[1]), atol=1e-3)
    assert np.isnan(jax.jit(lambda x: model(x, jointly=True))(images)).all()
