"""What a trunk is, and the registry of them."""

from collections.abc import Sequence
from typing import ClassVar

from flax import nnx

from jaxsal.registry import Registry


class Trunk(nnx.Module):
    """A network that the readout can sit on. Subclass it, and `register_trunk` it.

    It is built as `Class(dtype=..., rngs=...)`. Called on RGB [n, height, width, 3] in [0, 1], it
    gives a list of feature maps [n, h, w, channels], the finest first.

    Attributes:
        channels: of each feature map.
        upsample: how many times finer than the first feature map the readout's scores are.
        is_downloaded: whether an exported model leaves out weights that `load_pretrained` gives.
    """

    channels: Sequence[int]
    upsample: ClassVar[int] = 1
    is_downloaded: ClassVar[bool] = False

    def load_pretrained(self) -> None:
        """Set the weights that training starts from. By default they stay as they were built."""

    def last_blocks(self, count: int) -> list[str]:
        """How the names of the weights begin that `tuned_blocks=count` trains."""
        blocks = range(len(getattr(self, "blocks", ())))[::-1]
        return [*(f"blocks.{index}." for index in blocks[:count]), "top."] if blocks else [""]


TRUNKS = Registry[type[Trunk]]("trunk", "jaxsal.trunks")


def register_trunk(name: str, trunk: type[Trunk]) -> None:
    """Make a trunk known to the readout.

    Args:
        name: what `config.model.trunk` and checkpoints call it.
        trunk: a subclass of `Trunk`.
    """
    TRUNKS[name] = trunk
