"""MSI-Net, which keeps an image's aspect ratio and pads it with grey, and its recipe."""

from dataclasses import dataclass

from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal.image import to_float
from jaxsal.losses import msi_loss
from jaxsal.models.msi_net.network import MSINet
from jaxsal.models.over_vgg import Margins, VGGModel, VGGRun, VGGSettings
from jaxsal.nn.model import Outputs, Runner
from jaxsal.training.task import Batch, Result, Task


class MSIModel(VGGModel):
    def __init__(self, settings: VGGSettings, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.network = MSINet(width=settings.width, dtype=dtype, rngs=rngs)
        self.settings = settings

    def margins(self, shape: tuple[int, ...]) -> Margins:
        size = self.settings.input_size
        scale = min(size[0] / shape[0], size[1] / shape[1])
        spare = (side - max(round(scale * own), 1) for side, own in zip(size, shape, strict=True))
        return tuple((pixels // 2, pixels - pixels // 2) for pixels in spare)

    def maps(self, images: Array, run: Runner) -> Outputs:
        (top, bottom), (left, right) = self.margins(images.shape[-3:-1])
        maps = run(self.forward, self.fitted(images))
        return {self.name: maps[..., top : -bottom or None, left : -right or None]}


@dataclass(frozen=True)
class MSIRun(VGGRun):
    published = "configs/msi_net.py:paper --config.data.root=DIR"
    task: str = "msi_net"

    def make_task(self) -> Task:
        return self.task_for(MSIModel, self._loss, bgr=False)

    def _loss(self, model: MSIModel, batch: Batch, _keys: Array | None) -> Result:
        maps = model.forward(to_float(batch["image"]))
        return Result(self.objective(msi_loss, maps, batch), maps, batch["truth"])
