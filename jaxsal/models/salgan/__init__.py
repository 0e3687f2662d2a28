"""SalGAN (Pan et al. 2017)."""

from jaxsal.models.salgan.convert import read_salgan
from jaxsal.models.salgan.model import SalGANModel
from jaxsal.models.salgan.network import Discriminator, SalGAN
from jaxsal.models.salgan.recipe import SalGANRun
from jaxsal.nn.family import Converter, register

__all__ = ["Discriminator", "SalGAN", "SalGANModel", "SalGANRun"]

_ADDRESS = "https://github.com/imatge-upc/salgan"
register(
    "salgan",
    SalGANModel,
    recipes=[SalGANRun],
    converter=Converter("salgan", read_salgan, ("gen_modelWeights0090.npz",), _ADDRESS),
)
