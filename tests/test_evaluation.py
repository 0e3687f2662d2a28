"""The metrics on fixations, the protocols, and `eval.py`'s report."""

import base64
import csv
import json
import shutil

import imageio.v3 as iio
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import stats

import jaxsal
from jaxsal import InputError, metrics, sphere
from jaxsal.checkpoints.loading import describe_saved
from jaxsal.data import read_split
from jaxsal.data.leaks import unknown_to
from jaxsal.evaluation import Judge, Predictions
from jaxsal.evaluation.statistics import estimate
from jaxsal.settings import DataSettings
from tests.helpers import uniform, write_scenes
from tests.test_metrics import F, P, T

OTHERS, BASELINE = np.array([[1, 0, 0], [0, 1, 1]]), np.array([[1, 2, 1], [2, 4, 2]])
TWICE = np.array([[0, 0, 1], [0, 0, 2]])


def test_worked_values_as_functions():
    assert metrics.auc(P, F) == pytest.approx(0.666667, abs=1e-6)
    assert metrics.auc_judd(P, F) == pytest.approx(0.875, abs=1e-6)
    assert metrics.shuffled_auc(P, F, OTHERS) == pytest.approx(0.583333, abs=1e-6)
    assert metrics.information_gain(P, F, BASELINE) == pytest.approx(0.877444, abs=1e-6)
    assert metrics.information_gain(P, F) == pytest.approx(0.377444, abs=1e-6)


def test_worked_values_under_protocols():
    shared = {"cc": 0.986303, "kld": 0.153461, "auc_judd": 0.875}
    default = {
        "nss": 0.774597,
        "sim": 0.833333,
        "auc": 0.666667,
        "shuffled_auc": 0.583333,
        "information_gain": 0.877444,
    }
    mit = {"nss": 0.707107, "sim": 0.902778, "auc": 0.875}
    for protocol, expected, twice in (("default", default, 1.161895), ("mit", mit, 0.707107)):
        judge = Judge(T, F, others=OTHERS, baseline=BASELINE, protocol=protocol)
        scores = judge(P)
        assert {name: scores[name] for name in shared | expected} == pytest.approx(
            shared | expected, abs=2e-6
        )
        assert judge.with_fixations(TWICE)(P)["nss"] == pytest.approx(twice, abs=2e-6)
    with pytest.raises(InputError, match="for sphere data"):
        Judge(T, protocol="salient360-2017")


def judd(values, counts, weights):
    cuts = np.unique(values[counts > 0])[::-1]
    true, false = (
        [0, *(np.average(values >= cut, weights=w) for cut in cuts), 1]
        for w in (counts, weights * (counts == 0))
    )
    return np.trapezoid(true, false)


def mann_whitney(values, positives, negatives):
    a, b = (np.repeat(values.ravel(), counts.ravel()) for counts in (positives, negatives))
    return stats.mannwhitneyu(a, b).statistic / (len(a) * len(b))


@pytest.mark.parametrize("levels", [2, 7, 10**6])
def test_areas_against_their_definitions_with_ties_weights_and_batches(levels):
    rng = np.random.default_rng(levels)
    maps = np.floor(levels * uniform(3, 20, 36, seed=levels))
    counts, others = rng.poisson(0.05, (2, 3, 20, 36))
    weights = np.broadcast_to(rng.integers(1, 4, (20, 1)), (20, 36))
    tenths = np.floor(
        10 * (maps - maps.min((1, 2), keepdims=True)) / np.ptp(maps, (1, 2), keepdims=True)
    )
    for metric, expected in (
        (metrics.auc, [mann_whitney(m, c, weights) for m, c in zip(maps, counts, strict=True)]),
        (
            metrics.auc_borji,
            [mann_whitney(m, c, weights) for m, c in zip(tenths, counts, strict=True)],
        ),
        (metrics.auc_judd, [judd(m, c, weights) for m, c in zip(maps, counts, strict=True)]),
    ):
        assert_allclose(metric(maps, counts, weights=weights), expected, atol=1e-5)
        assert_allclose(
            jax.vmap(metric)(maps, counts, weights=np.stack([weights] * 3)), expected, atol=1e-5
        )
    assert_allclose(
        metrics.shuffled_auc(maps, counts, others),
        list(map(mann_whitney, maps, counts, others)),
        atol=1e-5,
    )


@pytest.mark.parametrize("metric", [metrics.auc, metrics.auc_judd, metrics.information_gain])
def test_no_fixations_no_score_and_a_blurred_map_is_refused(metric):
    assert np.isnan(metric(P, 0 * F))
    with pytest.raises(InputError, match="blurred map"):
        metric(P, P / 9)


def test_a_large_sphere_adds_up_and_hardly_minds_a_pitch():
    shape, scores = (500, 1000), []
    for pitch in (0, 90):
        directions = np.asarray(sphere.erp_directions(shape) @ sphere.rotation(pitch=pitch).T)
        truth = np.exp(4 * directions[..., 2])
        prediction = np.exp(directions @ [1, 0.5, 2])
        points = np.asarray(
            sphere.lonlat_to_direction(*np.random.default_rng(0).normal(0, 25, (2, 200)))
        )
        longitude, latitude = sphere.direction_to_lonlat(points @ sphere.rotation(pitch=pitch))
        counts = metrics.fixation_counts(
            np.column_stack(sphere.lonlat_to_erp(longitude, latitude, shape)), shape
        )
        scores.append(
            Judge(truth, counts, baseline=np.ones(shape), projection="sphere")(prediction)
        )
    assert scores[0] == pytest.approx(scores[1], abs=4e-3)
    # Over the sphere, a direction's component along any axis is uniform.
    assert scores[0]["auc"] == pytest.approx(
        np.mean(points @ [1, 0.5, 2]) / (2 * 5.25**0.5) + 0.5, abs=1e-3
    )


def test_the_challenge_protocols_against_their_descriptions():
    prediction, truth = 0.1 + uniform(2, 32, 64).astype(float) ** 2
    counts = np.random.default_rng(0).poisson(0.3, (32, 64))

    index = np.arange(1_256_637)
    rows = np.arccos(np.linspace(1 - 1 / len(index), 1 / len(index) - 1, len(index))) / np.pi * 32
    columns = (np.pi * (3 - 5**0.5) * index) % (2 * np.pi) / (2 * np.pi) * 64
    p, t = (x[rows.astype(int), columns.astype(int)] for x in (prediction, truth))
    scores = Judge(truth, counts, projection="sphere", protocol="salient360-2017")(prediction)
    assert scores["cc"] == pytest.approx(stats.pearsonr(p, t).statistic, abs=1e-5)
    assert scores["kld"] == pytest.approx((stats.entropy(p, t) + stats.entropy(t, p)) / 2, abs=1e-5)
    assert scores["nss"] == pytest.approx(
        stats.zscore(prediction, None, 1)[counts > 0].mean(), abs=1e-5
    )

    p, t = (
        x * np.sin(np.linspace(0, np.pi, 32))[:, None] + 2.2204e-16 for x in (prediction, truth)
    )
    p, t = p / p.sum(), t / t.sum()
    scores = Judge(truth, counts, projection="sphere", protocol="salient360-2018")(prediction)
    assert scores["cc"] == pytest.approx(np.corrcoef(p.ravel(), t.ravel())[0, 1], abs=1e-5)
    both = [np.sum(a * np.log((a + 2.2204e-16) / (b + 2.2204e-16))) for a, b in ((t, p), (p, t))]
    assert scores["kld"] == pytest.approx(np.mean(both), abs=1e-5)
    assert scores["sim"] == pytest.approx(np.minimum(p, t).sum(), abs=1e-5)


def test_emd_is_the_distance_moved():
    here, there = np.zeros((2, 128, 256))
    here[0, 0] = there[96, 128] = 1
    assert metrics.emd(here, there) == pytest.approx(5) == jax.jit(metrics.emd)(here, there)
    here, there = np.zeros((2, 18, 36))
    here[0, 0] = there[1, 18] = 1
    assert metrics.emd(here, there, on_sphere=True) == pytest.approx(20, abs=1e-3)


def test_intervals_match_the_normal_approximation():
    values = uniform(600).astype(float)
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert_allclose(estimate(values)[1:], expected, atol=0.002)
    assert estimate(values[:1]) == (values[0],) * 3


NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture
def scenes(tmp_path):
    """Six images, eight observers who each look near the truth's peak, and two folders of maps."""
    root = write_scenes(tmp_path / "data", "flat", val=6) / "val"
    rng = np.random.default_rng(0)
    for folder in ("images", "maps"):
        (root / folder / "val0.png").rename(root / folder / f"{NAME}.png")
    lines = ["image;Participant;x;y", "val1;p0;-4;7"]
    for path in sorted((root / "maps").iterdir()):
        truth = iio.imread(path)
        y, x = np.unravel_index(truth.argmax(), truth.shape)
        lines += [
            f"{path.stem};p{i % 8};{x + rng.normal(0, 4)};{y + rng.normal(0, 4)}" for i in range(32)
        ]
        for name, values in (("good", truth), ("poor", truth * 0.2 + 30000 * uniform(192, 256))):
            (tmp_path / name).mkdir(exist_ok=True)
            values.astype("<f4").tofile(tmp_path / name / f"{path.stem}.bin")
    (root / "fixations.csv").write_text("\n".join(lines))
    return root


@pytest.mark.slow
def test_several_models_a_floor_a_ceiling_and_a_page(scenes, tmp_path, cli, browser):
    out = cli(
        "eval",
        "--predictions",
        tmp_path / "good",
        tmp_path / "poor",
        "--data",
        scenes,
        "--sigma",
        8,
        "--emd",
        "--out",
        tmp_path,
    )
    assert "1 points outside" in out and "good - poor" in out
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (
        summary["mean"] == summary["good"]
        and summary["mean"]["emd"] < 1e-3 < summary["poor"]["emd"]
    )
    assert summary["centre_prior"]["information_gain"] == pytest.approx(0, abs=1e-5)
    assert summary["observers"]["nss"] > summary["good"]["nss"] > summary["centre_prior"]["nss"]
    assert 0.95 < summary["observers"]["cc"] < 1
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    gaps = [float(r["cc"]) - float(r["poor_cc"]) for r in rows]
    paired = summary["differences"]["good - poor"]["cc"]
    assert min(gaps) < paired["low"] < paired["mean"] < paired["high"] < max(gaps)
    assert paired["mean"] == pytest.approx(np.mean(gaps), abs=1e-5)

    page = browser(tmp_path / "report.html")
    assert NAME in page.inner_text("body") and f"{summary['poor']['cc']:.3f}" in page.inner_text(
        "table"
    )
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [256] * 18


def test_bad_predictions_are_named(scenes, tmp_path, cli):
    words = (
        "eval",
        "--predictions",
        tmp_path / "good",
        "--data",
        scenes,
        "--out",
        tmp_path / "out",
    )
    path = tmp_path / "good/val3.bin"
    twin = shutil.copy(scenes / "images/val3.png", tmp_path / "good/VAL3.jpg")
    cli(*words, fails=f"{twin} and {path} share a name")
    twin.unlink()
    np.full((192, 256), np.nan, "<f4").tofile(path)
    cli(*words, fails=f"{path} holds NaN")
    np.ones((96, 128), "<f4").tofile(path)
    cli(*words, fails=f"{path} has 49,152 bytes")
    assert not (tmp_path / "out").exists()
    path.rename(path.with_name("val3_128x96_32b.bin"))
    assert "mds protocol" in cli(*words, "--protocol", "mds")


def test_the_function_and_the_command_agree_and_take_ones_own_metric(scenes, tmp_path, cli):
    def spread(prediction, fixations, weights):
        return (prediction * weights).sum() * fixations.sum()

    saved = Predictions(tmp_path / "poor")
    cli("eval", "--predictions", saved.folder, "--data", scenes, "--out", tmp_path)
    assert jaxsal.evaluate(saved, scenes).summary == json.loads(
        (tmp_path / "summary.json").read_text()
    )
    assert jaxsal.evaluate({"x": saved}, scenes, metrics=[spread]).scores["x"][
        "spread"
    ] == pytest.approx(32, abs=1.01)
    with pytest.raises(InputError, match="asks for gaze; there are truth"):
        jaxsal.evaluate(saved, scenes, metrics=[lambda prediction, gaze: 0])


def test_log_densities_are_known_by_their_sum(scenes, tmp_path, cli):
    def density(image):
        values = image[..., 0] ** 4 + 1e-3
        return values / values.sum()

    expected = jaxsal.evaluate(density, scenes).summary["mean"]
    logarithm = lambda image: jax.numpy.log(density(image))
    assert jaxsal.evaluate(logarithm, scenes).summary["mean"] == pytest.approx(expected, abs=1e-4)
    pixels = uniform(1, 6, 8, 3)
    assert_allclose(jax.jit(jaxsal.load(logarithm))(pixels), density(pixels), rtol=1e-4)
    assert np.isnan(jax.jit(jaxsal.load(lambda image: logarithm(image) + 1))(pixels)).all()

    (folder := tmp_path / "logs").mkdir()
    words = "eval", "--predictions", folder, "--data", scenes, "--out", tmp_path
    for shift, flags in ((0, ()), (3, ("--map-values", "log"))):
        for path in (scenes / "images").iterdir():
            np.save(folder / f"{path.stem}.npy", logarithm(iio.imread(path) / 255) + shift)
        cli(*words, *flags)
        found = json.loads((tmp_path / "summary.json").read_text())["mean"]
        assert found == pytest.approx(expected, abs=1e-4)
    cli(*words, fails="--map-values")


@pytest.mark.parametrize("count", [12, 120])
def test_the_benchmarks_shuffled_auc_of_a_centre_prior_is_a_half(count, tmp_path):
    rng, lines = np.random.default_rng(0), ["image,x,y"]
    (tmp_path / "images").mkdir()
    for index in range(count):
        iio.imwrite(tmp_path / f"images/{index}.png", np.zeros((60, 80), np.uint8))
        lines += [f"{index},{x},{y}" for x, y in rng.normal((40, 30), (16, 12), (30, 2))]
    (tmp_path / "fixations.csv").write_text("\n".join(lines))
    summary = jaxsal.evaluate(
        lambda image: image[..., 0], tmp_path, sigma=3, protocol="mit"
    ).summary
    assert summary["centre_prior"]["shuffled_auc"] == pytest.approx(0.5, abs=0.02)


def test_the_shipped_models_know_their_training_images(shared, tmp_path):
    """Even at half the size, heavily compressed, and under another name."""
    (tmp_path / "images").mkdir()
    names = "osie/train", "mit1003/train", "eyecrowd/train", "osie/val", "mit1003/val"
    for index, name in enumerate(names):
        image = Image.open(min((shared / "flat" / name / "images").iterdir()))
        image.reduce(2).save(tmp_path / f"images/{index}.jpg", quality=40)
    (tmp_path / "fixations.csv").write_text("image,x,y\n" + "".join(f"{i},9,9\n" for i in range(5)))
    evaluation = jaxsal.evaluate("lite", tmp_path, sigma=9)
    assert evaluation.images == ["3", "4"] and "3 more left out" in str(evaluation)
    summary = jaxsal.evaluate("lite", tmp_path, sigma=9, include_training=True).summary
    assert (summary["images"], summary["training_images_scored"]) == (5, 3)
    first = read_split(DataSettings(str(tmp_path), 9), "all").examples
    for name in ("best", "fusion", "mds-small", "video-lite"):
        known = base64.b64decode(describe_saved(name)["training_images"])
        assert [example.name for example in unknown_to(first, known)] == ["3", "4"]
