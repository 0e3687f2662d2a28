"""Hand-designed saliency models in pure JAX: RGB in [0, 1] to a map of the same size."""

from jaxsal.classic.boolean_maps import bms
from jaxsal.classic.graph_based import gbvs

__all__ = ["bms", "gbvs"]
