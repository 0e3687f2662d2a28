"""Readouts over a pretrained trunk: `lite` and `best`."""

from jaxsal.models.readout.model import ReadoutModel, ReadoutSettings
from jaxsal.models.readout.network import Readout
from jaxsal.models.readout.recipe import ReadoutRun
from jaxsal.nn.family import editions, register

__all__ = ["Readout", "ReadoutModel", "ReadoutRun", "ReadoutSettings"]

register(
    "readout",
    ReadoutModel,
    recipes=[ReadoutRun],
    named=editions("lite", "0.2", "0.3") | editions("best", "0.2", "0.3"),
)
