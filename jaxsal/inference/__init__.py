"""From a model's name and an image to a map."""

from jaxsal.inference.api import load, predict

__all__ = ["load", "predict"]
