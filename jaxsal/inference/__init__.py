"""From a model and an image or a video to densities."""

from jaxsal.inference.api import load, predict, predict_video
from jaxsal.inference.functions import on_host

__all__ = ["load", "on_host", "predict", "predict_video"]
