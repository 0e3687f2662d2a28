"""Saving and loading models, and converting other people's weights."""

from jaxsal.checkpoints.loading import load_model
from jaxsal.checkpoints.swin import load_imagenet_trunk

__all__ = ["load_imagenet_trunk", "load_model"]
