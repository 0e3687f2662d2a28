"""MSI-Net (Kroner et al. 2020), which the fusion paper calls CED."""

from jaxsal.models.msi_net.convert import read_msi_net
from jaxsal.models.msi_net.model import MSIModel, MSIRun
from jaxsal.models.msi_net.network import MSINet
from jaxsal.nn.family import Converter, register

__all__ = ["MSIModel", "MSINet", "MSIRun"]

_ADDRESS = "https://github.com/alexanderkroner/saliency"
_FILES = ("model_salicon_cpu.pb",)
register(
    "msi_net",
    MSIModel,
    recipes=[MSIRun],
    converter=Converter("msi-net", read_msi_net, _FILES, _ADDRESS, ("ced", "msinet")),
)
