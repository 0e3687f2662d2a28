"""Where people look, in flat and 360° images, in JAX and Flax.

Everything is imported on first use, so that `jaxsal.sphere` does not pay for Flax or Orbax.
"""

import importlib
from typing import Any

_MODULES = (
    "checkpoints",
    "classic",
    "evaluation",
    "image",
    "losses",
    "metrics",
    "models",
    "optimizers",
    "sphere",
    "viewport",
)
_FUNCTIONS = {"predict": "inference", "load": "inference", "InputError": "errors"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"jaxsal.{name}")
    if name in _FUNCTIONS:
        return getattr(importlib.import_module(f"jaxsal.{_FUNCTIONS[name]}"), name)
    raise AttributeError(f"module 'jaxsal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_MODULES, *_FUNCTIONS])
