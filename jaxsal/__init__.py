"""Where people look, in flat and 360° images and video, in JAX and Flax.

Everything is imported on first use, so that `jaxsal.sphere` does not pay for Flax or Orbax.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxsal import (
        checkpoints,
        classic,
        data,
        evaluation,
        image,
        losses,
        metrics,
        models,
        optimizers,
        sphere,
        training,
        trunks,
        viewport,
    )
    from jaxsal.errors import InputError
    from jaxsal.evaluation import evaluate
    from jaxsal.inference import load, on_host, predict, predict_video
    from jaxsal.nn import Model, register
    from jaxsal.training import train

__all__ = [
    "InputError",
    "Model",
    "checkpoints",
    "classic",
    "data",
    "evaluate",
    "evaluation",
    "image",
    "load",
    "losses",
    "metrics",
    "models",
    "on_host",
    "optimizers",
    "predict",
    "predict_video",
    "register",
    "sphere",
    "train",
    "training",
    "trunks",
    "viewport",
]
__version__ = "0.3.0"

_HOMES = {"InputError": "errors", "evaluate": "evaluation", "train": "training"}
_HOMES |= dict.fromkeys(("load", "on_host", "predict", "predict_video"), "inference")
_HOMES |= dict.fromkeys(("Model", "register"), "nn")

if not TYPE_CHECKING:  # Hidden, so that a type checker finds misspelt names.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'jaxsal' has no attribute {name!r}")
        module = importlib.import_module(f"jaxsal.{_HOMES.get(name, name)}")
        return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return __all__
