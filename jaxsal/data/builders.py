"""The published sets as tensorflow-datasets builders: ArrayRecord files, no TensorFlow, no network.

builder = Salicon(source="~/data/salicon")
builder.download_and_prepare()
record = builder.as_data_source(split="val")[0]
"""

import io
import os
import shutil
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import filelock
import numpy as np
import tensorflow_datasets as tfds
from tqdm import tqdm

from jaxsal.data import published
from jaxsal.data.published.reader import Reader
from jaxsal.errors import require
from jaxsal.io.cache import claim, trim
from jaxsal.io.files import digest

_SPLITS = ("train", "val", "test")


# The usual GeneratorBasedBuilder would hold a whole split in memory, to sort it.
class _Builder(tfds.core.ShardBasedBuilder):
    """`source` is the download. What is prepared from it lies in a folder of `data_dir` that is
    named after its files, so a changed download is prepared again.
    """

    def __init_subclass__(cls) -> None:
        # These need a `source`, so `tfds.load` could not build them by name.
        super().__init_subclass__(skip_registration=True)

    VERSION = tfds.core.Version("1.0.0")
    READER: ClassVar[type[Reader]]

    def __init__(
        self, *, source: str | Path, target: str = "auto", data_dir: str | Path | None = None
    ):
        root = Path(source).expanduser().resolve()
        require(self.READER.recognises(root), f"{root} is not in the layout of {self.READER.name}")
        self.reader = self.READER(root, target)
        name = digest(self.reader.target, *_listing(root))
        self._folder = Path(data_dir, name) if data_dir else claim(f"tfds/{name}")
        super().__init__(data_dir=self._folder, file_format="array_record")

    def download_and_prepare(self, **options: Any) -> None:
        """TFDS writes to a scratch folder and renames it, so only a finished set is ever read."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self._folder / ".lock"):
            for unfinished in self._folder.glob("*/incomplete.*"):
                shutil.rmtree(unfinished)
            config = tfds.download.DownloadConfig(try_download_gcs=False)
            with redirect_stdout(io.StringIO()):  # TFDS would announce a download.
                super().download_and_prepare(**{"download_config": config} | options)
        trim()

    def _info(self) -> tfds.core.DatasetInfo:
        def tensor(dtype: Any, *shape: int | None) -> Any:
            return tfds.features.Tensor(shape=shape, dtype=dtype, encoding="zlib")

        features = {
            "name": tfds.features.Text(),
            "image": tfds.features.Image(shape=(None, None, 3)),
            "shape": tfds.features.Tensor(shape=(2,), dtype=np.int32),
            # A 16-bit PNG would silently be cut to 8 bits.
            "map": tensor(np.float32, None, None),
            "fixations": tensor(np.float32, None, 2),
            "observers": tensor(np.int32, None),
            "sigma": np.float32,
        }
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "map"),
            citation=self.READER.citation,
        )

    def _shard_iterators_per_split(self, _manager: Any) -> dict[str, Any]:
        return {s: [partial(self._records, s)] for s in _SPLITS if self.reader.images(s)}

    def _records(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        examples, count = self.reader.examples(split), len(self.reader.images(split))
        for index, example in enumerate(tqdm(examples, "recording", count, False, disable=None)):
            unknown = np.full(len(example.fixations), -1)
            record = {
                "name": example.name,
                "image": example.image.read_bytes(),
                "shape": np.array(example.shape, np.int32),
                "map": example.truth(),
                "fixations": example.fixations.astype(np.float32),
                "observers": np.int32(unknown if example.observers is None else example.observers),
                "sigma": example.sigma,
            }
            yield index, record
            record.clear()  # It is written by now, but TFDS keeps every record to count them.


class Salicon(_Builder):
    READER = published.SALICON


class Cat2000(_Builder):
    READER = published.CAT2000


class Mit1003(_Builder):
    READER = published.MIT1003


class Salient360of2017(_Builder):
    READER = published.Salient360of2017


class Salient360of2018(_Builder):
    READER = published.Salient360of2018


def builder_of(reader: Reader) -> _Builder | None:
    """None for a user's own reader."""
    kind = next((kind for kind in _Builder.__subclasses__() if type(reader) is kind.READER), None)
    return kind(source=reader.root, target=reader.target or "auto") if kind else None


def _listing(root: Path) -> Iterator[tuple[str, int, int]]:
    """Each file's name, size and time."""
    for folder, inner, names in os.walk(root, followlinks=True):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            status = path.stat()
            yield str(path), status.st_size, status.st_mtime_ns
