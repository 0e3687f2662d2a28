"""What the readers share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from jaxsal.choices import Target
from jaxsal.data.example import Example, within
from jaxsal.io.files import digest
from jaxsal.io.resizing import Shape
from jaxsal.registry import Registry


class Reader(ABC):
    """A data set in a layout of its own. Subclass it with a `name`, and register it.

    A subclass says whether it `recognises` a folder, lists a split's `images`, and makes an
    `example` of each.

    Args:
        root: the folder.
        target: which of a 360° set's recordings: "gaze", "head", or "auto" for the head's first.
    """

    name: ClassVar[str]
    citation: ClassVar[str] = ""
    target: Target | None = None

    def __init__(self, root: Path, target: str = "auto"):
        self.root = root

    @staticmethod
    @abstractmethod
    def recognises(root: Path) -> bool: ...

    @abstractmethod
    def images(self, split: str) -> list[Path]:
        """The images of "train", "val" or "test"; none if the split has no labels."""

    @abstractmethod
    def example(self, image: Path) -> Example: ...

    def examples(self, split: str) -> Iterator[Example]:
        return map(self.example, self.images(split))


READERS = Registry[type[Reader]]("reader", "jaxsal.data.published")


def register_reader[Kind: type[Reader]](reader: Kind) -> Kind:
    """Let training and evaluation read the folders that a reader recognises.

    Args:
        reader: a subclass of `Reader`.

    Returns:
        The same class, so that this can decorate it.
    """
    READERS[reader.name] = reader
    return reader


def find_reader(root: Path, target: str = "auto") -> Reader | None:
    """The latest to be registered comes first, so a user's own has the first say."""
    kinds = reversed(READERS.whole().values())
    return next((kind(root, target) for kind in kinds if kind.recognises(root)), None)


def held_out(images: Sequence[Path], split: str, one_in: int) -> list[Path]:
    """For sets without a validation split: a fixed share, chosen by a hash of each name."""
    ranked = sorted(images, key=lambda image: digest(image.stem.lower()))
    count = max(len(ranked) // one_in, len(ranked) > 1)
    return sorted({"val": ranked[:count], "train": ranked[count:]}.get(split, []))


def marked_points(marks: np.ndarray | None, shape: Shape) -> dict[str, Any]:
    """`Example`'s fields for a binary map of fixations, or for none."""
    if marks is None:
        return within(np.empty((0, 2)), shape)
    return within(((np.argwhere(marks) + 0.5) * np.divide(shape, marks.shape))[:, ::-1], shape)
