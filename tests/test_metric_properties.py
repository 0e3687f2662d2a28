"""What holds for every metric and loss, at every size."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxsal import InputError, losses, metrics, sphere
from tests import plain_metrics
from tests.helpers import uniform

SCORES = {name: getattr(metrics, name) for name in metrics.__all__}
SCORES |= {name: getattr(losses, name) for name in dir(losses) if name.endswith("_loss")}
SCORES["shuffled_auc"] = lambda p, f, **options: metrics.shuffled_auc(p, f, np.add(f, 1), **options)
del SCORES["fixation_counts"], SCORES["emd"]
ON_FIXATIONS = {
    "nss",
    "information_gain",
    "auc",
    "auc_judd",
    "auc_borji",
    "shuffled_auc",
    "nss_loss",
}
DIFFERENTIABLE = [name for name in SCORES if "auc" not in name]

slow = lambda value: pytest.param(value, marks=pytest.mark.slow, id=str(value))
each_score = pytest.mark.parametrize("name", SCORES)
# XLA picks its kernels by size. Evaluation packs pixels in rows of 1024.
SIZES = [(2, 3), (288, 384), *map(slow, [(1, 1024), (37, 53), (7, 2), (64, 64), (90, 180)])]
BAD = [np.nan, np.inf, -np.inf]
COUNT = 8


def examples(name, shape, count=COUNT):
    """Predictions and truths. The first pixel is fixated, and the second is not."""
    p, t = 0.01 + 0.98 * uniform(2, count, *shape, seed=sum(shape)) ** 2
    if name in ON_FIXATIONS:
        t = np.float32(t < 0.01 + 0.98 * min(20 / t[0].size, 0.3) ** 2) * (1 + (p > 0.5))
        t.reshape(count, -1)[:, :2] = 1, 0
    return p, t.astype(np.float32)


def plain(name, p, t, w):
    """Each example's score on its pixels of positive weight: a crop of any outline."""
    w = np.broadcast_to(w, p.shape)
    crops = ([x[w > 0].astype(float) for x in (p, t, w)] for p, t, w in zip(p, t, w, strict=True))
    return np.array([getattr(plain_metrics, name)(*crop) for crop in crops])


def spoil(p, t):
    """Put each bad value in a prediction and in a truth. The last two examples stay good."""
    for i, value in enumerate(BAD):
        p[i].flat[p[i].size // 2] = t[3 + i].flat[-1] = value


@each_score
@pytest.mark.parametrize("shape", SIZES, ids=str)
def test_plain_numpy_agrees_and_a_bad_value_spoils_only_its_example(name, shape):
    p, t = examples(name, shape)
    expected = plain(name, p[6:], t[6:], 1)
    spoil(p, t)
    assert_allclose(SCORES[name](p, t), [np.nan] * 6 + [*expected], atol=3e-5, rtol=3e-5)


@each_score
@pytest.mark.parametrize("shape", [(9, 13), *map(slow, [(288, 384), (1, 1024)])], ids=str)
def test_a_mask_equals_a_crop_whatever_lies_under_it(name, shape):
    p, t = examples(name, shape)
    weights = (0.5 + uniform(*shape)) * (np.arange(shape[1]) % 4 != 3)
    weights.flat[-1] = weights.flat[weights.size // 2] = 1
    expected = plain(name, p[6:], t[6:], weights)
    p[:, :, 3], p[:, :, 7], p[:, :, 11] = np.nan, -np.inf, 1e30
    t[:, :, 3], t[:, :, 7] = 5, np.nan
    spoil(p, t)
    actual = SCORES[name](p, t, weights=weights)
    assert_allclose(actual, [np.nan] * 6 + [*expected], atol=3e-5, rtol=3e-5)


@pytest.mark.slow
@each_score
@pytest.mark.parametrize("shape", [(9, 13), (288, 384)], ids=str)
def test_a_batch_equals_its_examples(name, shape):
    p, t = examples(name, shape)
    spoil(p, t)
    alone = np.array([SCORES[name](*pair) for pair in zip(p, t, strict=True)])
    assert np.isnan(alone).tolist() == [True] * 6 + [False] * 2
    batched = SCORES[name](*(x.reshape(2, 4, *shape) for x in (p, t)))
    assert_allclose(batched, alone.reshape(2, 4), atol=3e-5, rtol=3e-5)


@pytest.mark.slow
@each_score
def test_traced_negative_or_nan_weights_give_nan(name):
    p, t = examples(name, (9, 13), 4)
    weights = np.ones_like(p)
    weights[:3, 4, 4] = -1, np.nan, np.inf
    scores = jax.jit(lambda w: SCORES[name](p, t, weights=w))(weights)
    assert np.isnan(scores).tolist() == [True, True, True, False]


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.usefixtures("quick_compiles")
def test_masked_pixels_have_zero_gradient_even_if_all_are_masked(name):
    p, t = examples(name, (9, 13), 2)
    weights = np.ones_like(p)
    weights[0], weights[1, 5:], p[:, 6] = 0, 0, np.nan
    total = lambda p: SCORES[name](p, t, weights=weights).sum()
    value, gradient = jax.jit(jax.value_and_grad(total))(p)
    assert np.isfinite(gradient).all() and gradient[1].any() and not gradient[weights == 0].any()
    assert np.isfinite(value) == (name not in ("nss", "information_gain"))


@pytest.mark.parametrize("name", [*SCORES, "emd"])
def test_what_is_not_a_pair_of_maps_is_refused(name):
    for first, second, fix in [
        ((2, 9, 13, 1), (2, 9, 13, 1), r"map\[\.\.\., 0\]"),
        ((9, 13, 1), (9, 13, 1), r"map\[\.\.\., 0\]"),
        ((9, 9), (9, 9, 1), r"map\[\.\.\., 0\]"),
        ((2, 9, 13, 3), (2, 9, 13, 3), "mean"),
        ((9, 13), (13, 9), "last two axes"),
        ((2, 9, 13), (3, 9, 13), "batch axes"),
        ((0, 9, 13), (0, 9, 13), "height, width"),
        ((13,), (13,), "height, width"),
        ((), (), "height, width"),
    ]:
        with pytest.raises(InputError, match=fix) as refusal:
            SCORES.get(name, metrics.emd)(np.ones(first), np.ones(second))
        assert "\n" not in str(refusal.value)


@each_score
def test_wrong_weights_are_refused(name):
    for weights in (np.ones((8, 1)), np.ones((9, 9, 1)), np.ones((0, 9, 9)), -np.eye(9)):
        with pytest.raises(InputError, match="weights"):
            SCORES[name](np.ones((9, 9)), np.ones((9, 9)), weights=weights)


def test_a_masked_baseline_and_masked_fixations_are_left_out():
    p, f = examples("nss", (9, 13), 2)
    baseline, mask = 0.1 + uniform(9, 13), np.arange(9)[:, None] < 5
    cropped = metrics.information_gain(p[:, :5], f[:, :5], baseline[:5])
    baseline[7] = np.nan
    assert_allclose(metrics.information_gain(p, f, baseline, weights=mask), cropped, atol=1e-5)
    assert np.isnan(metrics.information_gain(p, f, baseline)).all()
    hidden = f * ~mask
    assert np.isnan(metrics.auc(p, hidden, weights=mask)).all()
    assert_array_equal(losses.nss_loss(p, hidden, weights=mask), 0)
    assert np.isnan(losses.nss_loss(p * np.nan, hidden, weights=mask)).all()


def test_judds_auc_has_no_score_without_an_unfixated_pixel():
    assert np.isnan(metrics.auc_judd(uniform(2, 3), np.ones((2, 3))))


def test_a_cap_of_a_uniform_sphere_has_its_exact_area():
    cap = np.float32(np.arange(90)[:, None] < 30) * np.ones(180)  # Above 30°: a quarter.
    areas = sphere.area_weights((90, 180))
    assert metrics.sim(np.ones_like(cap), cap, weights=areas) == pytest.approx(1 / 4, abs=1e-6)
    assert metrics.kld(np.ones_like(cap), cap, weights=areas) == pytest.approx(np.log(4), abs=1e-5)


def test_emd_is_the_distance_moved_and_nan_only_for_a_bad_example():
    p, t = np.zeros((2, COUNT, 64, 128), np.float32)
    p[:, 5, 5] = t[:, 37, 101] = 1
    spoil(p, t)
    for emd in (metrics.emd, jax.jit(metrics.emd)):
        assert_allclose(emd(p, t), [np.nan] * 6 + [np.hypot(1, 3)] * 2, rtol=1e-6)


def test_points_are_counted_example_by_example():
    points = uniform(2, 3, 40, 2) * [15, 11] - 1
    points[0, 0, :5], points[0, 1, :5, 0], points[1, 2] = np.nan, np.inf, np.nan
    counts = metrics.fixation_counts(points, (9, 13))
    for index in np.ndindex(2, 3):
        x, y = points[index][np.isfinite(points[index]).all(-1)].T
        assert_array_equal(counts[index], np.histogram2d(y, x, (range(10), range(14)))[0])
    assert_array_equal(metrics.fixation_counts([], (2, 3)), np.zeros((2, 3)))
    for shape in ((4,), (4, 3), (2, 6)):
        with pytest.raises(InputError, match="n, 2"):
            metrics.fixation_counts(np.ones(shape), (9, 13))
