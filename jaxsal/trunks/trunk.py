"""What a trunk is, and the registry of them."""

from collections.abc import Sequence
from typing import Any

from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from jaxsal.registry import Registry


class Trunk(nnx.Module):
    """A network that the readout can sit on. Subclass it, and `register_trunk` it.

    It is built as `Class(dtype=..., rngs=...)`. Called on RGB [n, height, width, 3] in [0, 1], it
    gives a list of feature maps [n, h, w, channels], the finest first.

    Attributes:
        channels: of each feature map.
        stride: what an image's sides should be multiples of.
        upsample: how many times finer than the first feature map the readout's scores are.
        is_downloaded: whether an exported model leaves out weights that `load_pretrained` gives.
    """

    channels: Sequence[int]
    stride: int = 32
    upsample: int = 1
    is_downloaded: bool = False

    def load_pretrained(self) -> None:
        """Set the weights that training starts from. By default they stay as they were built."""

    def last_blocks(self, count: int) -> list[str]:
        """How the names of the weights begin that `tuned_blocks=count` trains."""
        blocks = range(len(getattr(self, "blocks", ())))[::-1]
        return [*(f"blocks.{index}." for index in blocks[:count]), "top."] if blocks else [""]


class _Joined(Trunk):
    """Several trunks' feature maps, one after the other. The first sets the scores' size."""

    def __init__(self, parts: Sequence[Any]):
        self.parts, first = nnx.List(parts), parts[0]
        self.channels = [count for part in parts for count in part.channels]
        self.stride, self.upsample = first.stride, first.upsample
        self.is_downloaded = all(part.is_downloaded for part in parts)

    def __call__(self, images: Array) -> list[Array]:
        return [feature for part in self.parts for feature in part(images)]

    def load_pretrained(self) -> None:
        for part in self.parts:
            part.load_pretrained()


TRUNKS = Registry[type[Trunk]]("trunk", "jaxsal.trunks")


def build_trunk(name: str, dtype: DTypeLike, rngs: nnx.Rngs) -> Any:
    """Names that are joined by "+" give one trunk with the features of all."""
    kinds: list[Any] = [TRUNKS.find(part) for part in name.split("+")]
    parts = [kind(dtype=dtype, rngs=rngs) for kind in kinds]
    return _Joined(parts) if len(parts) > 1 else parts[0]


def register_trunk(name: str, trunk: type[Trunk]) -> None:
    """Make a trunk known to the readout.

    Args:
        name: what `config.model.trunk` and checkpoints call it.
        trunk: a subclass of `Trunk`.
    """
    TRUNKS[name] = trunk
