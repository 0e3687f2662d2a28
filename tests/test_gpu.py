"""Every model and recipe in bfloat16: run on a GPU if there is one, and otherwise lowered for one.

Nothing is downloaded, so trunks that are not in the package have random weights.
"""

from contextlib import contextmanager
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from jax._src.cudnn import fused_attention_stablehlo as cudnn

import jaxsal
from jaxsal import metrics
from jaxsal.checkpoints.description import build, rebuilt
from jaxsal.checkpoints.loading import describe_saved
from jaxsal.hardware import on_cpu, tracing_for
from jaxsal.inference.opening import open_predictor
from jaxsal.io.images import read_image
from jaxsal.nn.attention import attention
from jaxsal.nn.model import directly
from jaxsal.training.config import read_config
from jaxsal.training.parallel import Stepper
from jaxsal.trunks.dinov2 import DINOv2
from tests.films import animation
from tests.helpers import correlation, panorama, photo, uniform, write_scenes
from tests.test_temporal import two_discs, write_clips

pytestmark = pytest.mark.slow
needs_gpu = pytest.mark.skipif(on_cpu(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def _cudnn(monkeypatch, request):
    """JAX asks for the library and the card before it checks the shapes that we give it."""
    if on_cpu():
        request.getfixturevalue("quick_compiles")
        monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91_000)
        monkeypatch.setattr(cudnn, "is_cuda_compute_capability_equal", lambda wanted: False)
        monkeypatch.setattr(cudnn, "check_compute_capability", lambda least: True)


@contextmanager
def on_the_cpu():
    with jax.default_device(jax.devices("cpu")[0]), tracing_for("cpu"):
        yield


def run_or_lower(function, *arguments):
    if on_cpu():
        with tracing_for("ampere"):
            lowered = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",))
        return lowered.as_text()
    results = jax.tree.leaves(jax.jit(function)(*arguments))
    assert all(np.isfinite(np.asarray(x, np.float32)).all() for x in results)
    assert any(x.any() for x in results)
    return None


@pytest.mark.parametrize("tokens", [64, 769])
def test_attention_has_a_gradient_at_any_length(tokens):
    x = jnp.asarray(uniform(1, tokens, 2, 64), jnp.bfloat16)
    text = run_or_lower(jax.grad(lambda x: attention(x, x, x).astype("f").sum()), x)
    assert text is None or ("cudnn" in text) == (tokens == 64)


@pytest.mark.parametrize(
    ("name", "projection"),
    [
        *((name, "flat") for name in ("lite", "best", "mds-small")),
        *((name, "sphere") for name in ("lite", "best", "fusion")),
    ],
)
def test_a_shipped_model_and_its_gradient(name, projection):
    model = (build if on_cpu() else rebuilt)(describe_saved(name), jnp.bfloat16)
    model.eval()
    model.attach(None)
    graph, weights, rest = nnx.split(model, nnx.Param, ...)

    def corner(weights, images, rest):
        return nnx.merge(graph, weights, rest).densities(images, directly, projection)[:, :9].sum()

    text = run_or_lower(jax.value_and_grad(corner, (0, 1)), weights, uniform(2, 48, 96, 3), rest)
    assert text is None or "bf16" in text


SPHERES = {"model.view_size": 64, "rotations": 1}
TUNED = {"train.cache_frozen": False, "tuned_blocks": 1, "mirror": False, "model.members": 1}
RECIPES = {
    "fusion": ("sphere", SPHERES),
    "fusion:paper": ("sphere", SPHERES | {"model.face_size": 32}),
    "finetune": ("sphere", {}),
    "lite:tuned": ("flat", {"start": "lite", "teacher": "lite", "guide": "lite", "model.hints": 8}),
    "best": ("flat", TUNED),
    "mds": ("flat", {"model.trunk": "random", "model.trunk_depths": "2,2,2"}),
    "merge": ("flat", {}),
    "msi_net": ("flat", {"model.trunk": "random"}),
    "salgan": ("flat", {"model.trunk": "random", "adversarial.after_epochs": 0}),
    "video": ("clips", {"data.sigma": 6}),
}


@pytest.mark.parametrize("config", RECIPES)
def test_a_recipes_training_step(config, tmp_path, monkeypatch):
    monkeypatch.setattr(DINOv2, "load_pretrained", lambda _: None)
    (kind, changes), root = RECIPES[config], tmp_path / "data"
    write_clips(root, 1, 1) if kind == "clips" else write_scenes(root, kind, train=2, val=1)
    common = {"data.root": root, "data.check_alignment": False, "train.batch_size": 2}
    if config == "merge":
        first = read_config("mds", common | RECIPES["mds"][1])[0].make_task().model
        jaxsal.checkpoints.store.save_step(tmp_path / "first", first, {})
        changes = {"stage1": tmp_path / "first", "train.cache_frozen": False}
    run = read_config(config, common | changes | {"train.precision": "bfloat16"})[0]
    task = run.make_task()
    stepper = Stepper(task, run.train, optax.sgd(0.01), jax.devices()[:1])
    batch = jax.tree.map(lambda x: np.stack([x, x]), task.prepared[0].ready()[0])
    step = partial(stepper.step, number=0, loss=task.loss_at and task.loss_at(0, 1))
    text = run_or_lower(step, stepper.initial_state(), batch)
    assert text is None or "bf16" in text or config == "video"


@needs_gpu
@pytest.mark.parametrize(
    ("model", "image"),
    [
        *((m, photo) for m in ("lite", "gbvs", "bms", "uhm")),
        ("lite", panorama),
        ("fusion", panorama),
    ],
)
def test_a_gpu_gives_the_maps_of_a_cpu(model, image):
    options = {"projection": "flat" if image is photo else "sphere"}
    with on_the_cpu():
        expected = jaxsal.predict(image(), model=model, dtype=jnp.float32, **options)
    assert correlation(jaxsal.predict(image(), model=model, **options), expected) > 0.995


@needs_gpu
def test_folders_data_sets_and_films_go_in_batches(tmp_path, cli, monkeypatch):
    sizes, outputs = set(), jaxsal.Model.outputs
    monkeypatch.setattr(
        jaxsal.Model, "outputs", lambda *a, **k: sizes.add(len(a[1])) or outputs(*a, **k)
    )
    folder = write_scenes(tmp_path, "flat", val=20) / "val/images"
    cli("predict", folder, "--out", tmp_path / "maps")
    assert jaxsal.evaluate("lite", tmp_path, check_alignment=False).summary["images"] == 20
    film = list(
        jaxsal.predict_video(animation(tmp_path / "a.mp4", lambda t: two_discs(t, 0)[0], 3))
    )
    assert sizes == {8} and film[-1][1][:, :80].sum() > 0.7
    for path in folder.iterdir():
        alone = jaxsal.predict(read_image(path), model=open_predictor("lite"))
        assert correlation(np.load(tmp_path / f"maps/{path.stem}.npy"), alone) > 0.999


@needs_gpu
@pytest.mark.parametrize("metric", [metrics.nss, metrics.auc, metrics.auc_judd, metrics.auc_borji])
def test_a_metric_copies_nothing_to_the_host(metric):
    maps, counts, weights = uniform(3, 48, 64), uniform(3, 48, 64, seed=1) > 0.98, uniform(48, 1)
    placed = jax.device_put((maps, counts.astype(np.int32), weights))
    with jax.transfer_guard_device_to_host("disallow"):
        scores = metric(*placed[:2], weights=placed[2])
    with on_the_cpu():
        np.testing.assert_allclose(scores, metric(maps, counts, weights=weights), atol=1e-5)
