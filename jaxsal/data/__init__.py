"""Data sets: reading them, and batches of them."""

from jaxsal.data.augmentation import augment
from jaxsal.data.batching import batches
from jaxsal.data.example import Example, Split
from jaxsal.data.prepared import Prepared
from jaxsal.data.published.reader import Reader, register_reader
from jaxsal.data.splits import read_split
from jaxsal.settings import DataSettings

__all__ = [
    "DataSettings",
    "Example",
    "Prepared",
    "Reader",
    "Split",
    "augment",
    "batches",
    "read_split",
    "register_reader",
]
