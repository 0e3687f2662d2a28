import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from jaxsal import InputError, losses, metrics, sphere
from tests.helpers import uniform

P, T = np.array([[1.0, 2, 3], [4, 5, 9]]), np.array([[0.0, 0, 1], [1, 2, 4]])
F = np.array([[0, 0, 1], [0, 0, 1]])
LOSSES = [losses.kld_loss, losses.cc_loss, losses.sim_loss, losses.bce_loss]
LOSSES += [losses.fusion_loss, losses.mds_loss]


def test_worked_values():
    assert metrics.cc(P, T) == pytest.approx(0.986303, abs=1e-6)
    assert metrics.sim(P, T) == pytest.approx(0.833333, abs=1e-6)
    assert metrics.kld(P, T) == pytest.approx(0.153461, abs=1e-6)
    assert metrics.nss(P, F) == pytest.approx(0.774597, abs=1e-6)
    assert metrics.nss(10 * P + 3, F) == pytest.approx(0.774597, abs=1e-6)
    twice = metrics.fixation_counts([(2.9, 0), (2, 1.5), (2, 1), (3, 0), (-0.5, 0)], (2, 3))
    assert metrics.nss(P, twice) == pytest.approx(1.161895, abs=1e-6)


def test_worked_losses():
    assert losses.mds_loss(P, T) == pytest.approx(1.53461 - 1.972606 - 0.902778, abs=2e-5)
    p, t = P / 10, T / 4
    bce = -np.mean(t * np.log(p) + (1 - t) * np.log(1 - p))
    assert losses.bce_loss(p, t) == pytest.approx(bce, abs=1e-6)
    expected = 0.5 * 0.153461 + 0.25 * (1 - 0.986303) + 0.25 * bce
    assert losses.fusion_loss(p, t) == pytest.approx(expected, abs=1e-6)
    assert losses.nss_loss(P, F) == pytest.approx(-0.774597, abs=1e-6)


def test_threshold_auc_against_its_definition():
    predictions, truths = uniform(2, 3, 20, 36)
    predictions += truths
    scores = metrics.threshold_auc(predictions, truths)
    for prediction, truth, score in zip(predictions, truths, scores, strict=True):
        p, t = ((x - x.min()) / np.ptp(x) for x in (prediction, truth))
        cuts = np.arange(1, 10) / 10
        points = sorted(((p >= c)[t < c].mean(), (p >= c)[t >= c].mean()) for c in cuts)
        false, true = np.array([(0, 0), *points, (1, 1)]).T
        assert score == pytest.approx(np.trapezoid(true, false), abs=1e-5)
    assert metrics.threshold_auc(T, T) == 1


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_against_scipy_at_any_scale(scale):
    p, t = uniform(2, 3, 20, 36) ** 3
    rows = p.reshape(3, -1), t.reshape(3, -1)
    assert_allclose(metrics.cc(p * scale, t), stats.pearsonr(*rows, axis=1)[0], atol=1e-6)
    assert_allclose(metrics.kld(p * scale, t), stats.entropy(rows[1], rows[0], axis=1), rtol=1e-5)
    assert_allclose(jax.vmap(metrics.sim)(p * scale, t), metrics.sim(p, t), atol=1e-6)


@pytest.mark.parametrize("metric", [metrics.cc, metrics.kld, metrics.sim, metrics.threshold_auc])
def test_a_weight_counts_like_repeated_pixels(metric):
    p, t = uniform(2, 4, 9)
    p[0, 0], counts = -5, np.array([0, 1, 3, 2])
    repeated = metric(p.repeat(counts, 0), t.repeat(counts, 0))
    assert metric(p, t, weights=counts[:, None]) == pytest.approx(float(repeated), abs=1e-5)


def test_sphere_scores_hardly_move_under_a_pitch():
    directions = np.asarray(sphere.erp_directions((128, 256)))
    maps = np.stack([special.expit(6 * directions @ v - 5) for v in ([0, 0, 1], [0.3, 0.2, 0.93])])
    pitched = sphere.rotate_erp(maps[..., None], pitch=90)[..., 0]
    area = sphere.area_weights((128, 256))
    for metric in (metrics.cc, metrics.kld, metrics.sim):
        assert_allclose(metric(*pitched, weights=area), metric(*maps, weights=area), atol=2e-3)
    front, pole = (metrics.fixation_counts([point], (128, 256)) for point in ((128, 64), (9, 127)))
    before = metrics.nss(maps[0], front, weights=area)
    assert metrics.nss(pitched[0], pole, weights=area) == pytest.approx(float(before), rel=2e-3)


def test_a_large_uniform_map_scores_zero_against_itself():
    flat = np.ones((1000, 2000), np.float32)
    assert metrics.kld(flat, flat) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("value", [0, 0.1, 1e-7])
def test_constant_predictions(value):
    flat, truth = np.full((37, 53), value, np.float32), uniform(37, 53)
    assert metrics.cc(flat, truth) == 0 and metrics.nss(flat, truth > 0.9) == 0
    assert metrics.kld(flat, truth) == pytest.approx(float(metrics.kld(flat + 1, truth)), abs=2e-5)


def test_nss_refuses_blurred_maps_and_has_no_score_without_fixations():
    with pytest.raises(InputError, match="blurred map"):
        metrics.nss(P, T / 8)
    assert np.isnan(jax.jit(metrics.nss)(P, T / 8)) and np.isnan(metrics.nss(P, 0 * F))


@pytest.mark.parametrize("loss", [*LOSSES, losses.nss_loss], ids=lambda loss: loss.__name__)
@pytest.mark.slow
def test_losses_are_finite_on_empty_and_constant_maps(loss):
    spike = np.eye(6, 9) * (np.arange(9) == 0)
    maps = np.stack(
        [0 * spike, 0 * spike + 1, 0 * spike + 0.3, spike, 1e-30 * spike, 1e-17 * spike]
    )
    predictions, truths = maps.repeat(6, 0), np.tile(maps, (6, 1, 1))
    truths = truths > 0.5 if loss is losses.nss_loss else truths
    values, gradients = jax.vmap(jax.value_and_grad(loss))(predictions, truths)
    assert np.isfinite(values).all() and np.isfinite(gradients).all()
    assert_allclose(loss(predictions, truths), values, atol=1e-5)


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.__name__)
@pytest.mark.slow
def test_gradients_match_differences_and_nan_is_not_hidden(loss):
    with jax.enable_x64():
        p, t, direction = uniform(3, 6, 9).astype(float) * 0.8 + 0.1
        slope = (loss(p + 1e-6 * direction, t) - loss(p - 1e-6 * direction, t)) / 2e-6
        assert (jax.grad(loss)(p, t) * direction).sum() == pytest.approx(float(slope), rel=1e-4)
    p[0, 0] = np.nan
    assert_array_equal(loss(p, t), np.nan)


def test_maps_of_different_sizes_are_refused():
    with pytest.raises(InputError, match="last two axes"):
        metrics.cc(P, T[:1])


def test_a_negative_prediction_is_raised_to_zero():
    assert metrics.sim(P - 7, T) == pytest.approx(float(metrics.sim(P - 1, T)))
