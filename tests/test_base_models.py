"""MSI-Net, SalGAN, users' own functions, and the comparison of base models."""

import json
import shutil

import imageio.v3 as iio
import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

import jaxsal
from jaxsal import InputError, models
from jaxsal.checkpoints.store import save_step
from jaxsal.models.msi_net import MSIModel
from jaxsal.models.msi_net.convert import read_msi_net
from jaxsal.models.over_vgg import VGGSettings
from jaxsal.trunks.hub import IMAGENET_VGG, read_tensors
from jaxsal.trunks.vgg import load_imagenet_vgg
from tests.helpers import uniform, write_scenes

PIXELS = uniform(1, 144, 192, 3)  # Large enough for the widest dilation, and for Winograd.
forward = nnx.jit(lambda network, x: network(x))


@pytest.fixture
def peer():
    torch = pytest.importorskip("torch")
    from benchmarks.peers import vgg

    def run(name):
        arrays = vgg.seeded_arrays(name)
        return [x.numpy() for x in arrays], getattr(vgg, name)(
            arrays, torch.tensor(PIXELS).permute(0, 3, 1, 2)
        )

    return run


@pytest.mark.parametrize(
    ("kind", "count"), [(models.MSINet, 24_934_209), (models.SalGAN, 31_787_009)]
)
def test_parameter_counts(kind, count):
    assert (
        sum(
            x.size
            for x in jax.tree.leaves(nnx.state(nnx.eval_shape(lambda: kind(rngs=nnx.Rngs(0)))))
        )
        == count
    )


@pytest.mark.slow
def test_salgans_file_converts(peer, tmp_path, cli):
    arrays, expected = peer("salgan")
    # Lasagne's decoder layers hold the kernels of a true convolution.
    np.savez(
        tmp_path / "gen.npz",
        *(x[..., ::-1, ::-1] if i >= 26 and x.ndim == 4 else x for i, x in enumerate(arrays)),
    )
    cli("convert", "salgan", tmp_path / "gen.npz", "--out", tmp_path / "out")
    assert expected.std() > 0.01
    assert_allclose(
        forward(jaxsal.checkpoints.load_model(tmp_path / "out").network, PIXELS),
        expected,
        atol=1e-4,
    )
    np.savez(tmp_path / "other.npz", *arrays[:2])
    cli("convert", "salgan", tmp_path / "other.npz", "--out", tmp_path, fails="holds 2 arrays")


@pytest.mark.slow
def test_msi_nets_frozen_graph_converts(peer, tmp_path, cli):
    from tensorboardX.proto.graph_pb2 import GraphDef

    (arrays, expected), graph = peer("msi_net"), GraphDef()
    scopes = [
        f"conv{b}/conv{b}_{i + 1}"
        for b, count in enumerate((2, 2, 3, 3, 3), 1)
        for i in range(count)
    ]
    scopes += [
        *(f"aspp/conv1_{i}" for i in range(1, 6)),
        "aspp/conv2",
        *(f"decoder/conv{i}" for i in range(1, 5)),
    ]
    for name, array in zip(
        (f"{s}/{part}" for s in scopes for part in ("kernel", "bias")), arrays, strict=True
    ):
        array = array.transpose(2, 3, 1, 0) if array.ndim == 4 else array
        tensor = graph.node.add(name=name, op="Const").attr["value"].tensor
        tensor.dtype, tensor.tensor_content = 1, array.tobytes()
        for size in array.shape:
            tensor.tensor_shape.dim.add(size=size)
    path = tmp_path / "model_cat2000_cpu.pb"
    path.write_bytes(graph.SerializeToString())
    model = read_msi_net(path)
    assert model.settings.input_size == (216, 384)
    assert_allclose(forward(model.network, PIXELS), expected, atol=1e-4)
    path.write_bytes(path.read_bytes()[:5000])
    cli("convert", "msi-net", path, "--out", tmp_path, fails="not a whole frozen graph")


@pytest.mark.parametrize("bgr", [False, True])
@pytest.mark.slow
def test_the_imagenet_trunk_takes_each_networks_own_scaling(hub, bgr):
    trunk = nnx.eval_shape(lambda: models.VGG16(rngs=nnx.Rngs(0)))
    load_imagenet_vgg(trunk, IMAGENET_VGG, bgr=bgr)
    ours = trunk.blocks[0].layers[0](trunk.centred(PIXELS[..., ::-1] if bgr else PIXELS))
    tensors = read_tensors(IMAGENET_VGG, prefix="features.0.")
    scaled = (PIXELS - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = (
        np.einsum("yxc,ocyx->o", scaled[0, 4:7, 8:11], tensors["features.0.weight"])
        + tensors["features.0.bias"]
    )
    assert_allclose(ours[0, 5, 9], expected.clip(0), atol=1e-4)


def narrow_msi_net():
    return MSIModel(VGGSettings((32, 32), "random", 2), dtype=np.float32, rngs=nnx.Rngs(0))


def test_msi_net_pads_an_image_to_its_size():
    padded = narrow_msi_net().fitted(np.ones((23, 64, 3), np.float32))[:, 0, 0]
    assert_allclose(padded, [126 / 255] * 10 + [1] * 12 + [126 / 255] * 10, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "where"), [("msi-net", "alexanderkroner"), ("SalGAN", "imatge-upc")]
)
def test_without_weights_the_error_says_where_to_get_them(name, where):
    with pytest.raises(InputError, match=f"{where}.*jaxsal convert"):
        jaxsal.load(name)


def vividness(image):
    return image.max(-1) - image.min(-1)


def in_numpy(image):
    return np.ptp(np.asarray(image), axis=-1)[None]


@pytest.mark.parametrize("function", [vividness, jaxsal.on_host(in_numpy)])
def test_any_function_is_a_model_even_under_jit(function):
    expected = np.ptp(PIXELS, axis=-1) / np.ptp(PIXELS, axis=-1).sum()
    assert_allclose(jaxsal.predict(PIXELS[0], model=function), expected[0], rtol=1e-4)
    assert_allclose(jax.jit(jaxsal.load(function))(PIXELS), expected, rtol=1e-4)
    with pytest.raises(InputError, match="gave shape"):
        jaxsal.predict(PIXELS[0], model=lambda image: image)


@pytest.mark.slow
def test_the_comparison_takes_functions_and_checkpoints(tmp_path, cli):
    data = write_scenes(tmp_path / "data", "sphere", train=2, val=2)
    out = tmp_path / "out"
    (tmp_path / "mine.py").write_text(
        "import numpy\ndef vivid(image): return numpy.ptp(image, axis=-1) ** 2"
    )
    function = f"{tmp_path}/mine.py:vivid"
    save_step(tmp_path / "msi", narrow_msi_net(), {})
    flags = [
        f"--config.{flag}" for flag in ("model.widths=3", "model.face_size=8", "train.epochs=1")
    ]
    printed = cli(
        "compare", "--data", data, "--bases", function, tmp_path / "msi", "--out", out, *flags
    )
    means = json.loads((out / "comparison.json").read_text())["means"]
    assert means["mine.py-vivid"]["average"]["cc"] > means["msi"]["average"]["cc"] + 0.2
    assert "on 2 images" in printed and "0.71 / 0.74" in printed and "Startsev" in printed

    panorama = data / "val/images/val0.png"
    shutil.rmtree(tmp_path / "msi")
    assert jaxsal.predict(panorama, model=out / "msi").shape == (256, 512)
    cli("eval", "--ckpt", out / "mine.py-vivid", fails="name the function with --base")
    cli("eval", "--ckpt", out / "mine.py-vivid", "--base", function, "--out", tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["mean"]["cc"] == pytest.approx(
        means["mine.py-vivid"]["fusion_cnn"]["cc"]
    )
    with pytest.raises(InputError, match="its own data"):
        jaxsal.predict(panorama, model=out / "msi", target="head")
    untrained = jaxsal.predict(panorama, model=function)
    assert in_numpy(iio.imread(panorama)).ravel()[untrained.argmax()] > 150
