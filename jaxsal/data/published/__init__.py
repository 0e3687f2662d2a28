"""Readers of published data sets, in the layouts that they are downloaded in."""

from jaxsal.data.published.cat2000 import CAT2000
from jaxsal.data.published.mit1003 import MIT1003
from jaxsal.data.published.reader import Reader, find_reader
from jaxsal.data.published.salicon import SALICON
from jaxsal.data.published.salient360 import Salient360of2017, Salient360of2018

__all__ = [
    "CAT2000",
    "MIT1003",
    "SALICON",
    "Reader",
    "Salient360of2017",
    "Salient360of2018",
    "find_reader",
]
