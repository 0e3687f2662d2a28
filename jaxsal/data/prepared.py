"""Training examples, prepared once and kept on disk."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import jax
import numpy as np
import PIL
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save
from tqdm import tqdm

from jaxsal.data.example import Example
from jaxsal.io.files import atomic, cache_folder, digest
from jaxsal.threads import in_threads

Arrays = dict[str, np.ndarray]


class Prepared:
    """`prepare(example)` for each example, as a source that Grain can read.

    A result is keyed by the example's files, by `recipe`, which must name every setting and
    weight that `prepare` uses, and by the code and the kind of device that computed it.
    """

    def __init__(
        self, examples: Sequence[Example], prepare: Callable[[Example], Arrays], *recipe: object
    ):
        folder = cache_folder() / "prepared" / digest(_software(), *recipe)
        self.paths = [folder / f"{example.fingerprint}.safetensors" for example in examples]
        missing = {p: e for p, e in zip(self.paths, examples, strict=True) if not _is_whole(p)}

        def write(path: Path) -> None:
            if not _is_whole(path):
                arrays = {key: np.ascontiguousarray(a) for key, a in prepare(missing[path]).items()}
                with atomic(path) as scratch:
                    scratch.write_bytes(save(arrays))

        # Processes that share a cache start at different places, and find the rest done.
        paths = list(missing)
        first = len(missing) * jax.process_index() // jax.process_count()
        done = in_threads(write, paths[first:] + paths[:first])
        list(tqdm(done, "preparing", len(paths), False, disable=None))

    def __iadd__(self, other: "Prepared") -> "Prepared":
        self.paths += other.paths
        return self

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Arrays:
        return load_file(self.paths[index])


def _is_whole(path: Path) -> bool:
    try:
        with safe_open(path, "numpy"):
            return True
    except (OSError, SafetensorError):
        return False


@cache
def _software() -> str:
    package = Path(__file__).parents[1]
    files = sorted([*package.rglob("*.py"), *package.glob("weights/*.safetensors")])
    return digest(*files, jax.__version__, PIL.__version__, jax.local_devices()[0].device_kind)
