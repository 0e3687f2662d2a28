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
IMAGES = ("training_images", "validation_images")


def describe(model: Model) -> dict[str, Any]:
    require("family" in vars(type(model)), f"{type(model).__name__} has not been registered")
    about = {"format": FORMAT, "kind": model.family, **model.describe()}
    return about | {key: base64.b64encode(getattr(model, key)).decode() for key in IMAGES}


def upgraded(description: dict[str, Any], source: object) -> dict[str, Any]:
    """A saved description, as this release would have written it."""
    found = description.get("format")
    require(found == FORMAT, f"{source} has format {found}; this jaxsal reads format {FORMAT}")
    config = description.get("config", {})
    for group in (description.get("settings", {}), config, config.get("model") or {}):
        for key in ("base", "start", "teacher"):
            if group.get(key) in ("lite", "best") and description["kind"] in ("fusion", "readout"):
                group[key] += "-0.2"  # The one release that named no edition.
    return description


def rebuilt(description: Mapping[str, Any], dtype: DTypeLike) -> Model:
    model = FAMILIES.find(description["kind"]).model.rebuilt(description, dtype)
    for key in IMAGES:
        setattr(model, key, base64.b64decode(description.get(key, "")))
    return model


def build(description: Mapping[str, Any], dtype: DTypeLike) -> Model:
    """The model in evaluation mode, with shapes in place of weights."""
    FAMILIES.whole()  # Imported outside the trace.
    model = nnx.eval_shape(lambda: rebuilt(description, dtype))
    model.eval()
    return model
