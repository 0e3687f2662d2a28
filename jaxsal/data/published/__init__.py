"""Readers of published data sets, in the layouts that they are downloaded in."""

from pathlib import Path

from jaxsal.data.published.cat2000 import CAT2000
from jaxsal.data.published.mit1003 import MIT1003
from jaxsal.data.published.reader import Reader
from jaxsal.data.published.salicon import SALICON
from jaxsal.data.published.salient360 import Salient360of2017, Salient360of2018

READERS: tuple[type[Reader], ...] = (SALICON, CAT2000, MIT1003, Salient360of2018, Salient360of2017)


def find_reader(root: Path, target: str = "auto") -> Reader | None:
    """The reader for the published set that `root` is, if it is one."""
    return next((kind(root, target) for kind in READERS if kind.recognises(root)), None)
