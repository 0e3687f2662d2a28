"""Saliency models that learned from no gaze, in pure JAX: RGB in [0, 1] to a map."""

from jaxsal.classic.boolean_maps import bms
from jaxsal.classic.graph_based import gbvs
from jaxsal.classic.hierarchical import uhm

__all__ = ["bms", "gbvs", "uhm"]
