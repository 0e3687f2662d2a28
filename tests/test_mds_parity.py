"""MDS-ViTNet against its authors' outputs, and the trunk against torchvision."""

import json
import logging
import runpy

import imageio.v3 as iio
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file

from jaxsal import InputError, checkpoints, models
from jaxsal.models.mds.convert import from_state_dicts
from jaxsal.nn.weights import weights_digest
from jaxsal.trunks.hub import IMAGENET_TRUNK, weights_file
from tests.helpers import uniform

FILES = ("ViT_multidecoder", "CNNMerge")
call = nnx.jit(lambda module, x: module(x))


@pytest.fixture(scope="module")
def reference(shared):
    return shared / "reference" / "mds_vitnet"


@pytest.fixture(scope="module")
def state_dicts(reference):
    seeded = runpy.run_path(str(reference / "seeded_weights.py"))["seeded_state_dict"]
    return [seeded(name) for name in FILES]


@pytest.mark.slow
def test_converted_checkpoint_equals_the_authors_code(reference, state_dicts, cli, tmp_path):
    torch = pytest.importorskip("torch")
    shapes = json.loads((reference / "shapes.json").read_text())
    for name, state in zip(FILES, state_dicts, strict=True):
        buffers = {key: np.zeros(shape, int) for key, shape in shapes[name].items()}
        torch.save({k: torch.from_numpy(v) for k, v in (buffers | state).items()}, tmp_path / name)
    command = "convert", "mds-vitnet", *(tmp_path / name for name in FILES), "--out", tmp_path / "m"
    cli(*command)
    cli(*command, fails="holds a checkpoint already")

    model = checkpoints.load_model(tmp_path / "m", dtype=np.float32)
    assert not model.settings.antialias
    image = iio.imread(reference / "input.png")[None] / 255
    expected = np.load(reference / "expected.npz")
    for number, tap in enumerate(call(model.network.trunk, image), start=1):
        assert_allclose(tap[0, ..., :4], expected[f"x{number}"], atol=1e-4)
    pair = call(model.network, image)
    maps = {"decoder_1": pair[..., 0], "decoder_2": pair[..., 1], "merged": call(model.merge, pair)}
    for name, values in maps.items():
        assert_allclose(values[0], expected[name], atol=5e-5, rtol=0)


@pytest.mark.slow
def test_a_weight_without_a_place_or_a_place_without_a_weight_is_named(state_dicts):
    network, merge = state_dicts
    with pytest.raises(InputError, match=r"no place here: conv8\.weight"):
        from_state_dicts(network, merge | {"conv8.weight": np.ones(3)})
    name = "decoder_1.conv1.weight"
    with pytest.raises(InputError, match=f"lacks the weight {name}"):
        from_state_dicts({key: value for key, value in network.items() if key != name}, merge)
    with pytest.raises(InputError, match=f"{name} has shape"):
        from_state_dicts(network | {name: network[name][1:]}, merge)


def test_a_pickle_with_objects_is_refused(cli, tmp_path):
    torch = pytest.importorskip("torch")
    path = tmp_path / "module.pth"
    torch.save(torch.nn.Linear(1, 1), path)
    cli("convert", "mds-vitnet", path, path, "--out", tmp_path / "m", fails="plain tensors")
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize("size", [(288, 384), (61, 141)])
@pytest.mark.slow
def test_imagenet_trunk_equals_torchvision(imagenet_trunk, size):
    torch, vision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    layers = vision.models.swin_t().features[:7].eval()
    tensors = load_file(weights_file(IMAGENET_TRUNK))
    for name, parameter in layers.named_parameters():
        index, rest = name.split(".", 1)
        stage = int(index) // 2
        rest = rest.replace("mlp.0", "mlp.fc1").replace("mlp.3", "mlp.fc2")
        if index == "0":
            source = "patch_embed." + rest.replace("0.", "proj.").replace("2.", "norm.")
        else:
            source = f"layers.{stage}.{'blocks' if int(index) % 2 else 'downsample'}.{rest}"
        parameter.data = torch.from_numpy(tensors[source])
    images = uniform(1, *size, 3)
    normalise = vision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    x = layers[0](normalise(torch.from_numpy(images).permute(0, 3, 1, 2)))
    for layer, tap in zip(layers[1:], call(imagenet_trunk, images), strict=True):
        x = layer(x).detach()
        assert_allclose(tap, x, atol=2e-5 * float(x.abs().max()))


def test_trunk_from_a_local_file(imagenet_trunk, tmp_path, monkeypatch):
    trunk = nnx.eval_shape(lambda: models.SwinEncoder(rngs=nnx.Rngs(0)))
    checkpoints.load_imagenet_trunk(trunk, str(weights_file(IMAGENET_TRUNK)))
    assert weights_digest(trunk) == weights_digest(imagenet_trunk)
    save_file({"other": np.ones(1)}, tmp_path / "other.safetensors")
    monkeypatch.setenv("JAXSAL_TRUNK", str(tmp_path / "other.safetensors"))
    with pytest.raises(InputError, match="lacks the weight"):
        checkpoints.load_imagenet_trunk(trunk)


def test_a_failed_download_is_an_error(monkeypatch):
    def offline(*_, **__):
        assert not logging.getLogger("huggingface_hub.utils._http").isEnabledFor(logging.WARNING)
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match=r"cannot download example/trunk.*no route"):
        checkpoints.load_imagenet_trunk(None, "example/trunk")
