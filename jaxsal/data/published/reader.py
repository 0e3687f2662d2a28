"""What the readers share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from jaxsal.data.example import Example, within
from jaxsal.errors import InputError, first_line, require
from jaxsal.io.files import digest
from jaxsal.io.images import Shape
from jaxsal.settings import Target


class Reader(ABC):
    """One download. `target` chooses among a 360° set's recordings; "auto" prefers the head's."""

    name: ClassVar[str]
    citation: ClassVar[str]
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


def held_out(images: Sequence[Path], split: str, one_in: int) -> list[Path]:
    """For sets without a validation split: a fixed share, chosen by a hash of each name."""
    ranked = sorted(images, key=lambda image: digest(image.stem.lower()))
    count = max(len(ranked) // one_in, len(ranked) > 1)
    return sorted({"val": ranked[:count], "train": ranked[count:]}.get(split, []))


def read_mat(path: Path, *names: str) -> list[Any]:
    from scipy.io import loadmat

    try:
        content = loadmat(path, variable_names=names)
    except Exception as error:  # A damaged file can raise anything.
        raise InputError(f"cannot read {path}: {first_line(error)}") from None
    require(set(names) <= content.keys(), f"{path} does not hold {' and '.join(names)}")
    return [content[name] for name in names]


def marked_points(marks: np.ndarray | None, shape: Shape) -> dict[str, Any]:
    """`Example`'s fields for a binary map of fixations, or for none."""
    if marks is None:
        return within(np.empty((0, 2)), shape)
    return within(((np.argwhere(marks) + 0.5) * np.divide(shape, marks.shape))[:, ::-1], shape)
