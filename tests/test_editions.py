"""A run over a shipped model keeps its answers when that model is retrained."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import jaxsal
from jaxsal.checkpoints import load_model
from jaxsal.checkpoints.loading import describe_saved
from jaxsal.nn.family import named_models
from jaxsal.training.config import read_config
from tests.helpers import PICTURES, RELEASED

# A released edition is never changed. To retrain a model, add an edition.
DIGESTS = {
    "lite-0.2": "5336886b9d356c31",
    "best-0.2": "bbbaac2655735ac3",
    "fusion-0.2": "545929205bed7c3a",
}


@pytest.mark.parametrize("name", DIGESTS)
def test_released_editions_are_as_they_were(name):
    assert hashlib.sha256(named_models()[name].read_bytes()).hexdigest()[:16] == DIGESTS[name]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "picture", "size"),
    [
        ("lite-0.2", "photo", (384, 288)),
        ("best-0.2", "photo", (448, 336)),
        ("fusion-0.2", "panorama", (1280, 640)),
    ],
)
def test_they_give_the_maps_that_their_release_gave(hub, name, picture, size):
    """That release's `fusion` names its base as plain "lite"."""
    pixels = np.asarray(Image.open(PICTURES / f"{picture}.jpg").resize(size))
    density = jaxsal.predict(pixels, model=name)
    expected = np.load(RELEASED / "shipped-0.2.npz")[name.removesuffix("-0.2")]
    small = density.reshape(16, len(density) // 16, 32, -1).mean((1, 3))
    assert_allclose(small, expected, atol=1e-3 * expected.max())


def test_a_bare_name_in_a_released_checkpoint_is_that_releases_model(tmp_path):
    step = shutil.copytree(RELEASED / "format1", tmp_path / "step")
    (step / "about.json").write_text((step / "about.json").read_text().replace('"gbvs"', '"lite"'))
    assert load_model(step).attached.model.label == "lite-0.2"
    assert describe_saved(step)["config"]["model"]["base"] == "lite-0.2"
    assert json.loads((step / "about.json").read_text())["settings"]["base"] == "lite"


def test_a_new_run_names_the_edition():
    latest = named_models()["lite"].stem
    assert latest.startswith("lite-")
    assert read_config("fusion", {"model.base": "lite"})[0].model.base == latest
    assert read_config("finetune", {"data.root": "."})[0].start == latest
