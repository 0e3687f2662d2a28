"""Readouts over a pretrained trunk: `lite` and `best`."""

from jaxsal.models.readout.model import ReadoutModel, ReadoutSettings
from jaxsal.models.readout.network import Readout
from jaxsal.models.readout.recipe import ReadoutRun
from jaxsal.nn.family import WEIGHTS, register

__all__ = ["Readout", "ReadoutModel", "ReadoutRun", "ReadoutSettings"]

register(
    "readout",
    ReadoutModel,
    recipes=[ReadoutRun],
    named={name: WEIGHTS / f"{name}.safetensors" for name in ("lite", "best")},
)
