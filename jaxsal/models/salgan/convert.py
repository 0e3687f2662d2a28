"""SalGAN from its authors' generator."""

import zipfile
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxsal.errors import InputError, require
from jaxsal.models.over_vgg import VGGSettings
from jaxsal.models.salgan.model import SalGANModel
from jaxsal.trunks.vgg import layers_of, set_layer

_ENCODER_LAYERS = 13


def read_salgan(path: Path) -> SalGANModel:
    """The model of gen_modelWeights0090.npz, with a new discriminator. No code is run."""
    try:
        with np.load(path) as saved:
            arrays = dict(saved)
    except ValueError, TypeError, EOFError, zipfile.BadZipFile:
        raise InputError(f"{path} is not a whole .npz file of plain arrays") from None
    require(
        arrays.keys() == {f"arr_{index}" for index in range(54)},
        f"{path} holds {len(arrays)} arrays; SalGAN's generator is arr_0 to arr_53",
    )
    model = SalGANModel(VGGSettings(input_size=(192, 256)), dtype=jnp.float32, rngs=nnx.Rngs(0))
    network = model.network
    for index, layer in enumerate(
        [*layers_of([*network.trunk.blocks, *network.decoder]), network.head]
    ):
        kernel = arrays[f"arr_{2 * index}"].T
        require(kernel.ndim == 4, f"{path}: arr_{2 * index} is not a kernel")
        # Lasagne flips kernels, except where the authors told it not to: in the encoder.
        kernel = (
            kernel.swapaxes(0, 1) if index < _ENCODER_LAYERS else kernel.swapaxes(0, 1)[::-1, ::-1]
        )
        set_layer(layer, kernel, arrays[f"arr_{2 * index + 1}"], f"{path}: arr_{2 * index}")
    return model
