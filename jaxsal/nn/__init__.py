"""The interface that every model has, and the layers that several share."""

from jaxsal.nn.family import register
from jaxsal.nn.model import Model

__all__ = ["Model", "register"]
