"""Saving and loading models of any family."""

from jaxsal.checkpoints.loading import load_model
from jaxsal.trunks.swin import load_imagenet_trunk

__all__ = ["load_imagenet_trunk", "load_model"]
