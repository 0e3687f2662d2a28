"""Examples that training reads from a builder's records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from jaxsal.data.example import Example
from jaxsal.data.published.reader import Reader
from jaxsal.io.files import digest
from jaxsal.io.images import Picture


@dataclass(frozen=True, eq=False, kw_only=True)
class Recorded(Example):
    """`image` and `map` name the file that the record was made from; only `record` is read."""

    record: Callable[[], dict[str, Any]]

    @cached_property
    def checksum(self) -> str:
        return digest(digest(self.record()["image"]), self._saved_map().tobytes())

    def _picture(self) -> Picture:
        return Picture(self.record()["image"], self.image)

    def _saved_map(self) -> np.ndarray:
        return self.record()["map"]


def recorded_examples(reader: Reader, split: str) -> Iterator[Example]:
    """The split through the reader's builder, which is prepared on first use."""
    if not (images := reader.images(split)):
        return
    import tensorflow_datasets as tfds  # Two seconds.

    from jaxsal.data.builders import builder_of

    builder = builder_of(reader) if find_spec("array_record") else None  # Windows has none.
    if builder is None:
        yield from reader.examples(split)
        return
    builder.download_and_prepare()
    source = builder.as_data_source(split=split, decoders={"image": tfds.decode.SkipDecoding()})
    for index, image in enumerate(images):
        record = source[index]
        yield Recorded(
            name=record["name"].decode(),
            projection="sphere" if reader.target else "flat",
            image=image,
            shape=tuple(map(int, record["shape"])),  # type: ignore[arg-type]
            map=image,
            fixations=record["fixations"],
            sigma=float(record["sigma"]),
            record=partial(source.__getitem__, index),
        )
