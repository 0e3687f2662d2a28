"""The trunks against their originals, the shipped models, and fine-tuning."""

import json
import logging
import re

import imageio.v3 as iio
import jax
import numpy as np
import pytest
from flax import nnx
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import save_file

import jaxsal
from jaxsal import image, models, sphere
from jaxsal.checkpoints import load_model
from jaxsal.data.composed import composed_spheres
from jaxsal.data.splits import read_split
from jaxsal.data.synthetic import render
from jaxsal.io.images import read_image
from jaxsal.nn.family import named_models
from jaxsal.nn.weights import get_weights
from jaxsal.settings import DataSettings
from jaxsal.training.config import read_config
from jaxsal.trunks.hub import DINOV2, PINNED
from jaxsal.trunks.siglip import SigLIP2
from tests.helpers import CONFIGS, assert_trees_close, correlation, gpano, uniform, write_scenes


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (5, 2)])
def test_depthwise_conv_and_its_gradients_equal_xlas(size, stride):
    def xlas(x, kernel):
        layout, pads = ("NHWC", "HWIO", "NHWC"), [(size // 2,) * 2] * 2
        return lax.conv_general_dilated(
            x, kernel[:, :, None], (stride,) * 2, pads, None, None, layout, 3
        )

    ours = lambda x, k: image.depthwise_conv(x, k, stride=stride)
    operands = (uniform(2, 7, 10, 3), uniform(size, size, 3))
    results = (
        jax.jit(jax.value_and_grad(lambda *a, f=f: (f(*a) ** 2).mean(), (0, 1)))(*operands)
        for f in (ours, xlas)
    )
    assert_trees_close(*results, rtol=1e-4)


def features_of(kind, pixels):
    trunk = nnx.eval_shape(lambda: kind(rngs=nnx.Rngs(0)))
    trunk.load_pretrained()
    return nnx.jit(lambda trunk, x: trunk(x))(trunk, pixels)


@pytest.mark.slow
def test_mobilenet_equals_timms(hub):
    torch, _ = pytest.importorskip("torch"), pytest.importorskip("timm")
    from benchmarks.peers.readout import imagenet_mobilenet, mobilenet_taps

    pixels = uniform(1, 70, 100, 3)
    expected = mobilenet_taps(imagenet_mobilenet(), torch.tensor(pixels).permute(0, 3, 1, 2))
    for ours, theirs in zip(features_of(models.MobileNetV3, pixels), expected, strict=True):
        assert_allclose(ours, theirs.detach().permute(0, 2, 3, 1), atol=5e-4)


@pytest.mark.slow
def test_siglip_equals_transformers(monkeypatch, tmp_path):
    """With seeded weights under the published names, since the real ones are 1.5 GB."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    network = transformers.SiglipVisionModel(transformers.SiglipVisionConfig(image_size=384))
    tower = getattr(network, "vision_model", network).eval()
    tensors = {f"vision_model.{name}": x.numpy() for name, x in tower.state_dict().items()}
    save_file(tensors, tmp_path / "model.safetensors")
    monkeypatch.setenv("JAXSAL_SIGLIP2", str(tmp_path / "model.safetensors"))
    pixels = uniform(1, 64, 96, 3)
    with torch.no_grad():
        scaled = torch.tensor(2 * pixels - 1).permute(0, 3, 1, 2)
        states = network(scaled, output_hidden_states=True, interpolate_pos_encoding=True)
        expected = [tower.post_layernorm(states.hidden_states[block]) for block in (6, 9, 11)]
    for ours, theirs in zip(features_of(SigLIP2, pixels), expected, strict=True):
        assert_allclose(ours, theirs.reshape(1, 4, 6, -1), atol=1e-3)


@pytest.mark.slow
def test_dinov2_equals_transformers(hub):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    network = transformers.Dinov2Model.from_pretrained(DINOV2, revision=PINNED[DINOV2][0])
    pixels = uniform(1, 70, 98, 3)
    scaled = torch.tensor((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    states = network(scaled.permute(0, 3, 1, 2), output_hidden_states=True).hidden_states
    for ours, block in zip(features_of(models.DINOv2, pixels), (4, 8, 10, 12), strict=True):
        assert_allclose(
            ours, network.layernorm(states[block])[:, 1:].detach().reshape(1, 5, 7, -1), atol=1e-3
        )


@pytest.mark.parametrize(
    ("model", "name", "sigma", "cc", "kld", "nss"),
    [
        ("lite", "osie", 19.2, 0.855, 0.335, 3.2),
        ("lite", "mit1003", 15, 0.775, 0.51, 2.4),
        ("lite", "eyecrowd", 16.25, 0.84, 0.28, 2.1),
        ("lite", "web", 19, 0.74, 0.43, 1.6),
        ("best", "osie", 19.2, 0.9, 0.24, 3.65),
        ("mds-small", "osie", 19.2, 0.865, 0.305, 3.5),
    ],
)
@pytest.mark.slow
def test_the_shipped_scores(shared, hub, model, name, sigma, cc, kld, nss):
    examples = read_split(DataSettings(str(shared / "flat" / name), sigma), "val").examples
    examples = examples if model == "lite" else examples[:16]  # The others take a second each.
    rows = [
        jaxsal.evaluation.Judge(e.truth(), e.counts(e.shape))(jaxsal.predict(e.image, model=model))
        for e in examples
    ]
    mean = lambda metric: np.mean([row[metric] for row in rows])
    assert mean("cc") >= cc and mean("kld") < kld and mean("nss") > nss


def test_lite_is_small_offline_and_compiled_once(monkeypatch, caplog):
    monkeypatch.setenv("JAXSAL_MOBILENET", "nowhere")
    assert named_models()["lite"].stat().st_size <= 10**7
    pixels = np.full((192, 256, 3), 128, np.uint8)
    pixels[40:64, 180:204] = 255, 0, 0
    assert jaxsal.predict(pixels)[30:74, 170:214].sum() > 0.5
    jaxsal.predict(np.zeros((900, 200, 3), np.uint8))
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        for shape in ((3, 4), (90, 130), (333, 77), (1700, 150)):
            density = jaxsal.predict((255 * uniform(*shape, 3)).astype(np.uint8))
            assert (
                density.shape == shape and density.min() > 0 and density.sum() == pytest.approx(1)
            )
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 3)(np.ones(17))
        assert "Compiling" in caplog.text
    assert correlation(jaxsal.load("lite")(pixels[None] / 255), jaxsal.predict(pixels)) > 0.999


def test_blended_views_give_back_a_smooth_sphere():
    directions = sphere.erp_directions((64, 128))
    assert_allclose(
        sphere.blend_views(sphere.split_views(directions, 32)[..., 0], (64, 128)),
        directions[..., 0],
        atol=0.01,
    )


@pytest.mark.slow
def test_turning_a_panorama_turns_its_map():
    pixels = read_image(CONFIGS.parent / "docs/images/panorama.jpg")
    plain, areas = jaxsal.predict(pixels), sphere.area_weights(pixels.shape[:2])
    for shift in (1, 32, 333):
        turned = jaxsal.predict(np.roll(pixels, shift, axis=1))
        assert jaxsal.metrics.cc(np.roll(plain, shift, axis=1), turned, weights=areas) > 0.99


@pytest.mark.parametrize("model", ["lite", "fusion"])
@pytest.mark.slow
def test_a_panoramas_map_finds_the_discs_and_the_head_keeps_to_the_equator(model):
    pixels, truth = render("sphere", np.random.default_rng(1))
    gaze, head = (jaxsal.predict(pixels, model=model, target=t) for t in ("gaze", "head"))
    areas = sphere.area_weights(truth.shape)
    assert (gaze * areas).sum() == pytest.approx(1, abs=1e-4) == (head * areas).sum()
    assert correlation(gaze, truth) > correlation(sphere.latitude_prior(truth.shape), truth) + 0.1
    assert (head * areas)[100:156].sum() > 0.8 > (gaze * areas)[100:156].sum()


def test_metadata_and_then_content_choose_the_projection(tmp_path, cli):
    pixels = render("sphere", np.random.default_rng(1))[0]
    crop = {
        "FullPanoWidthPixels": 1024,
        "FullPanoHeightPixels": 512,
        "CroppedAreaImageWidthPixels": 600,
        "CroppedAreaImageHeightPixels": 200,
        "CroppedAreaLeftPixels": 624,
        "CroppedAreaTopPixels": 140,
    }
    part = np.roll(pixels, -312, axis=1)[70:170, :300]
    iio.imwrite(tmp_path / "whole.jpg", pixels)
    iio.imwrite(tmp_path / "wide.jpg", part)
    iio.imwrite(tmp_path / "cropped.jpg", part, xmp=gpano(**crop))
    out = cli("predict", tmp_path, "--out", tmp_path / "out")
    for said in (
        "cropped.jpg: sphere (GPano",
        "whole.jpg: sphere (no metadata; looks",
        "wide.jpg: flat (no metadata",
    ):
        assert said in out
    cropped = np.load(tmp_path / "out/cropped.npy")
    whole = np.load(tmp_path / "out/whole.npy")
    covered = np.zeros((256, 512), bool)
    covered[70:170, 312:] = covered[70:170, :100] = True
    assert_array_equal(cropped > 0, covered)
    assert correlation(cropped[covered], whole[covered]) > 0.8
    assert jaxsal.predict(tmp_path / "wide.jpg", projection="sphere").shape == (150, 300)
    iio.imwrite(tmp_path / "cut.jpg", part[:, :200], xmp=gpano(**crop))
    cli("predict", tmp_path / "cut.jpg", "--out", tmp_path / "out", fails="does not place")


def test_composed_spheres_keep_each_map_on_its_photograph(tmp_path):
    photos = read_split(
        DataSettings(str(write_scenes(tmp_path, "flat", train=3))), "train"
    ).examples
    (example,) = composed_spheres(photos, 1)
    pixels = example.pixels((112, 224))
    assert pixels.max(-1).min() > 40
    vivid, truth = np.ptp(pixels, axis=-1) > 150, example.truth()
    assert truth[vivid].mean() > 2 * truth[~vivid].mean()


@pytest.mark.parametrize("projection", ["flat", "sphere"])
@pytest.mark.slow
def test_fine_tuning_learns_a_users_gaze_table(projection, tmp_path, cli):
    """These people look at a place that has nothing to it."""
    root = write_scenes(tmp_path / "data", projection, train=2, val=1)
    for split in root.iterdir():
        for path in (split / "maps").iterdir():
            path.unlink()
        (split / "maps").rmdir()
        columns, points = (
            ("x;y", ["30;160"])
            if projection == "flat"
            else ("lon;lat", [f"{x};-50" for x in range(-170, 180, 10)])
        )
        rows = [f"{path.name};{point}" for path in (split / "images").iterdir() for point in points]
        (split / "fixations.csv").write_text("\n".join([f"image;{columns}", *rows]))
    flags = (
        "--config.train.batch_size=1",
        "--config.train.epochs=3",
        "--config.train.learning_rate=0.02",
    )
    cli(
        "train",
        "--config",
        "finetune",
        f"--config.data.root={root}",
        "--workdir",
        tmp_path / "run",
        *flags,
    )
    cli("eval", "--ckpt", tmp_path / "run", "--model", "lite", "--out", tmp_path)
    assert (
        json.loads((tmp_path / "summary.json").read_text())["differences"]["run - lite"]["kld"][
            "mean"
        ]
        < -0.1
    )


def tuned_run(root, **changes):
    small = {"data.root": root, "start": "lite", "model.input_size": "64,96", "train.batch_size": 1}
    return read_config("lite:tuned", small | changes)[0]


def test_distilled_truth_is_the_blend_of_people_and_teacher(tmp_path):
    root = write_scenes(tmp_path, "flat", train=1, val=1)
    task = tuned_run(root, teacher="lite", teacher_share=0.25).make_task()
    (example,), (training, validation) = task.splits.training, task.prepared
    human, teacher = example.truth((72, 96)), jaxsal.load("lite")(example.pixels((288, 384)))
    expected = 0.75 * human / human.sum() + 0.25 * teacher.reshape(72, 4, 96, 4).sum((1, 3))
    assert_allclose(training[0]["truth"], expected, atol=0.01 * expected.max())
    assert_array_equal(validation[0]["truth"], task.splits.validation[0].truth((72, 96)))


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compiles")
def test_tuning_moves_only_the_last_blocks_and_inherits_the_fingerprints(tmp_path):
    root = write_scenes(tmp_path / "data", "flat", train=2, val=1)
    run, start = tuned_run(root, teacher="lite", tuned_blocks=2), load_model("lite")
    model = jaxsal.train(run, workdir=tmp_path / "run", stop_after=2)
    before, after = get_weights(start), get_weights(model)
    moved = {name for name in after.keys() & before.keys() if (before[name] != after[name]).any()}
    parts = {re.match(r"readout|trunk\.(top|blocks\.\d+)|.*", name)[0] for name in moved}
    assert parts == {"readout", "trunk.top", "trunk.blocks.13", "trunk.blocks.14"}
    assert len(load_model(tmp_path / "run").training_images) == len(start.training_images) + 2 * 64


@pytest.mark.slow
def test_cached_features_depend_on_the_precision(tmp_path):
    changes = {
        "data.root": write_scenes(tmp_path, "flat", train=1, val=1),
        "model.input_size": "64,96",
    }
    coarse, exact = (
        read_config("finetune", changes | {"train.precision": kind})[0].make_task().prepared[0][0]
        for kind in ("bfloat16", "float32")
    )
    assert 0.9 < correlation(coarse["features04"], exact["features04"]) < 1 - 1e-6
