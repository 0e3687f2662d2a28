"""The branches that a GPU takes, run on whatever device is here, against the default ones."""

import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import jaxsal
from jaxsal import classic, metrics, models
from jaxsal.hardware import tracing_for
from jaxsal.inference.predictor import Predictor
from jaxsal.nn.attention import attention
from tests.films import animation
from tests.helpers import assert_trees_close, correlation, photo, redness, uniform


def fusion(dtype):
    return models.FusionCNN(widths=(4,), dtype=dtype, rngs=nnx.Rngs(0))(uniform(2, 20, 36, 5))


JOBS = {
    "bms": lambda _: classic.bms(uniform(2, 4, 40, 3)),
    "attention": lambda dtype: attention(*jnp.asarray(4 * uniform(3, 2, 35, 3, 8) - 2, dtype)),
    "fusion": fusion,
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_batched_and_bfloat16_paths_agree(job):
    expected = jax.jit(job, static_argnums=0)(jnp.float32)
    with tracing_for("gpu"):
        actual = jax.jit(job, static_argnums=0)(jnp.bfloat16)
    assert correlation(np.asarray(actual, np.float32), expected) > 0.999


def test_images_that_come_together_go_as_full_batches():
    sizes = []

    class Brightness(jaxsal.Model):
        settings = None

        def maps(self, images, run):
            sizes.append(len(images))
            time.sleep(0.05)
            return {"map": images.mean(-1)}

    images = [uniform(4, 5 + index % 2, 3, seed=index) for index in range(24)]
    images[7] = images[7] * np.nan
    with tracing_for("ampere"):
        predictor = Predictor(Brightness()).for_many()
    with ThreadPoolExecutor(24) as pool:
        results = [pool.submit(predictor.maps, image, "flat") for image in images]
    assert set(sizes) == {8} and len(sizes) < 12
    assert isinstance(results.pop(7).exception(), jaxsal.InputError) and images.pop(7).size
    for result, image in zip(results, images, strict=True):
        np.testing.assert_allclose(result.result()["map"], image.mean(-1), 1e-6)


def test_a_film_in_batches_gives_the_same_maps(tmp_path):
    class Redness(jaxsal.Model):
        settings = None

        def forward(self, images):
            return redness(images)

    path = animation(tmp_path / "a.mp4", lambda time: np.roll(photo((48, 64)), int(9 * time), 1), 4)
    expected = list(jaxsal.predict_video(path, model=Redness(), rate=9))
    with tracing_for("ampere"):
        actual = list(jaxsal.predict_video(path, model=Redness(), rate=9))
    assert len(actual) == 36
    assert_trees_close(actual, expected, atol=1e-7)


def test_a_metric_leaves_an_accelerators_arrays_unread():
    maps, counts = jnp.asarray(uniform(8, 9)), jnp.asarray(uniform(8, 9, seed=1) > 0.8, int)
    expected = metrics.auc_judd(maps, np.asarray(counts))
    with tracing_for("ampere"):
        assert metrics.auc_judd(maps, counts) == pytest.approx(expected)
        assert np.isnan(metrics.auc_judd(maps, maps))
        assert np.isnan(metrics.cc(maps, maps, weights=-maps))
