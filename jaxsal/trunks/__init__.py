"""Pretrained networks that give feature maps, each with the loader of its makers' weights."""

from jaxsal.trunks import dinov2, mobilenet, siglip, swin  # noqa: F401
from jaxsal.trunks.trunk import Trunk, register_trunk

__all__ = ["Trunk", "register_trunk"]
