"""A model as a description in JSON, from which it can be built again."""

import base64
from collections.abc import Mapping
from typing import Any

from flax import nnx
from jax.typing import DTypeLike

from jaxsal.errors import require
from jaxsal.nn.family import FAMILIES
from jaxsal.nn.model import Model

FORMAT = 1


def describe(model: Model) -> dict[str, Any]:
    require("family" in vars(type(model)), f"{type(model).__name__} has not been registered")
    fingerprints = base64.b64encode(model.training_images).decode()
    about = {"format": FORMAT, "kind": model.family, **model.describe()}
    return about | {"training_images": fingerprints}


def check_format(description: Mapping[str, Any], source: object) -> None:
    found = description.get("format")
    require(found == FORMAT, f"{source} has format {found}; this jaxsal reads format {FORMAT}")


def rebuilt(description: Mapping[str, Any], dtype: DTypeLike) -> Model:
    model = FAMILIES.find(description["kind"]).model.rebuilt(description, dtype)
    model.training_images = base64.b64decode(description.get("training_images", ""))
    return model


def build(description: Mapping[str, Any], dtype: DTypeLike) -> Model:
    """The model in evaluation mode, with shapes in place of weights."""
    FAMILIES.whole()  # Imported outside the trace.
    model = nnx.eval_shape(lambda: rebuilt(description, dtype))
    model.eval()
    return model
