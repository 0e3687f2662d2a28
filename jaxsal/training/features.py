"""A frozen network's features, which stand in for an example's image."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jaxsal.data.example import Arrays
from jaxsal.image import to_float


def feature_extractor(network: nnx.Module, kept: type = np.float16) -> Callable[[Arrays], Arrays]:
    """Replaces "image", which may be a stack of views, by each of the network's outputs."""
    graph, weights = nnx.split(
        nnx.view(network, use_running_average=True, raise_if_not_found=False)
    )
    run = jax.jit(lambda weights, images: nnx.merge(graph, weights)(to_float(images)))

    def extract(arrays: Arrays) -> Arrays:
        image = arrays.pop("image")
        features = jax.tree.leaves(run(weights, image.reshape(-1, *image.shape[-3:])))
        return arrays | {
            f"features{index:02}": np.asarray(x, kept).reshape(image.shape[:-3] + x.shape[1:])
            for index, x in enumerate(features)
        }

    return extract


def cached_features(batch: Mapping[str, Any]) -> list[Array]:
    return [batch[key].astype(jnp.float32) for key in sorted(batch) if key.startswith("features")]
