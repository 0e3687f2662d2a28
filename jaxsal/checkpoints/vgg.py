"""Weights for MSI-Net and SalGAN: ImageNet's for the trunk, and their authors' files."""

import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxsal.checkpoints.hub import read_tensors
from jaxsal.errors import InputError, first_line, require
from jaxsal.models.assembled import MSIModel, SalGANModel
from jaxsal.models.layers import IMAGENET_DEVIATIONS, IMAGENET_MEANS
from jaxsal.models.vgg import MEANS, VGG16, ConvStack, PlainConv
from jaxsal.settings import VGGSettings

# Where torchvision keeps the thirteen convolutions.
_FEATURES = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)


def load_imagenet_vgg(trunk: VGG16, source: str, *, bgr: bool) -> None:
    """torchvision's weights expect standardised RGB; the first layer takes over the difference."""
    tensors = read_tensors(source, prefix="features.")
    for layer, index in zip(_layers(trunk.blocks), _FEATURES, strict=True):
        require(f"features.{index}.weight" in tensors, f"{source} is not torchvision's VGG-16")
        kernel = tensors[f"features.{index}.weight"].transpose(2, 3, 1, 0)
        bias = tensors[f"features.{index}.bias"]
        if not index:
            order = slice(None, None, -1 if bgr else 1)
            kernel = (kernel / (255 * np.array(IMAGENET_DEVIATIONS))[:, None])[:, :, order]
            bias = bias + (MEANS - 255 * np.array(IMAGENET_MEANS)[order]) @ kernel.sum((0, 1))
        _set(layer, kernel, bias, f"{source}: features.{index}")


def read_salgan(path: Path) -> SalGANModel:
    """The model of gen_modelWeights0090.npz, with a new discriminator. No code is run."""
    try:
        with np.load(path) as saved:
            arrays = dict(saved)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path} is not a whole .npz file of plain arrays") from None
    require(
        arrays.keys() == {f"arr_{index}" for index in range(54)},
        f"{path} holds {len(arrays)} arrays; SalGAN's generator is arr_0 to arr_53",
    )
    model = SalGANModel(VGGSettings(input_size=(192, 256)), dtype=jnp.float32, rngs=nnx.Rngs(0))
    network = model.network
    for index, layer in enumerate(
        [*_layers([*network.trunk.blocks, *network.decoder]), network.head]
    ):
        kernel = arrays[f"arr_{2 * index}"].T
        require(kernel.ndim == 4, f"{path}: arr_{2 * index} is not a kernel")
        # Lasagne flips kernels, except where the authors told it not to: in the encoder.
        kernel = (
            kernel.swapaxes(0, 1) if index < len(_FEATURES) else kernel.swapaxes(0, 1)[::-1, ::-1]
        )
        _set(layer, kernel, arrays[f"arr_{2 * index + 1}"], f"{path}: arr_{2 * index}")
    return model


def read_msi_net(path: Path) -> MSIModel:
    """The model of a frozen graph such as model_salicon_cpu.pb. The graph is read, never run."""
    constants = _graph_constants(path)
    words = path.stem.lower().split("_")
    wide, square = {"cat2000", "fiwi"}, {"mit1003", "dutomron", "pascals"}
    size = (216, 384) if wide & {*words} else (360, 360) if square & {*words} else (240, 320)
    model = nnx.eval_shape(
        lambda: MSIModel(VGGSettings(input_size=size), dtype=jnp.float32, rngs=nnx.Rngs(0))
    )
    network = model.network
    scopes = {
        f"conv{b}/conv{b}_{i}": layer
        for b, block in enumerate(network.trunk.blocks, start=1)
        for i, layer in enumerate(block.layers, start=1)
    }
    scopes |= {f"aspp/conv1_{i}": layer for i, layer in enumerate(network.context, start=1)}
    scopes |= {"aspp/conv2": network.mix}
    scopes |= {
        f"decoder/conv{i}": x for i, x in enumerate([*network.decoder, network.head], start=1)
    }
    for scope, layer in scopes.items():
        kernel, bias = (
            _in_scope(constants, scope, shape, path)
            for shape in (layer.kernel.shape, layer.bias.shape)
        )
        _set(layer, kernel, bias, f"{path}: {scope}")
    return model


def _graph_constants(path: Path) -> dict[str, np.ndarray]:
    from google.protobuf.message import DecodeError
    from tensorboardX.proto import graph_pb2, types_pb2  # TensorFlow's messages, without it.

    try:
        nodes = graph_pb2.GraphDef.FromString(path.read_bytes()).node
    except DecodeError as error:
        raise InputError(f"{path} is not a whole frozen graph: {first_line(error)}") from None
    constants = {}
    for node in nodes:
        if node.op == "Const" and (tensor := node.attr["value"].tensor).dtype == types_pb2.DT_FLOAT:
            values = (
                np.frombuffer(tensor.tensor_content, "<f4")
                if tensor.tensor_content
                else np.array(tensor.float_val or [0])
            )
            shape = [axis.size for axis in tensor.tensor_shape.dim]
            # TensorFlow stores a constant tensor as its one value.
            constants[node.name] = (
                values.reshape(shape) if values.size > 1 else np.broadcast_to(values[0], shape)
            )
    return constants


def _in_scope(
    constants: Mapping[str, np.ndarray], scope: str, shape: tuple[int, ...], path: Path
) -> np.ndarray:
    """By scope and shape, because tools that fold graphs add to both ends of a name."""
    found = [c for name, c in constants.items() if f"/{scope}/" in f"/{name}" and c.shape == shape]
    require(len(found) == 1, f"{path} has {len(found)} constants of shape {list(shape)} in {scope}")
    return found[0]


def _layers(blocks: Iterable[ConvStack]) -> list[PlainConv]:
    return [layer for block in blocks for layer in block.layers]


def _set(layer: PlainConv, kernel: np.ndarray, bias: np.ndarray, source: str) -> None:
    for variable, value in ((layer.kernel, kernel), (layer.bias, bias)):
        require(value.shape == variable.shape, f"{source} has a shape that does not fit")
        require(np.isfinite(value).all(), f"{source} holds NaN or infinite values")
        variable.set_value(jnp.asarray(np.asarray(value, np.float32)))
