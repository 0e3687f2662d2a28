"""MSI-Net from its authors' frozen graph."""

from collections.abc import Mapping
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxsal.errors import InputError, first_line, require
from jaxsal.models.msi_net.model import MSIModel
from jaxsal.models.over_vgg import VGGSettings
from jaxsal.trunks.vgg import set_layer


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
        set_layer(layer, kernel, bias, f"{path}: {scope}")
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
