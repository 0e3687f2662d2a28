"""The cubemap framework with its fusion CNN (Djemai et al. 2020)."""

from jaxsal.models.fusion.model import FusionModel
from jaxsal.models.fusion.network import FusionCNN
from jaxsal.models.fusion.recipe import FusionRun
from jaxsal.nn.family import editions, register

__all__ = ["FusionCNN", "FusionModel", "FusionRun"]

register("fusion", FusionModel, recipes=[FusionRun], named=editions("fusion", "0.2", "0.3"))
