"""Training examples, prepared once and kept on disk."""

import ast
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from pathlib import Path

import jax
import numpy as np
import PIL
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save
from tqdm import tqdm

from jaxsal.data.example import Arrays, Example
from jaxsal.errors import require
from jaxsal.io.cache import claim, trim
from jaxsal.io.files import digest
from jaxsal.io.outputs import atomic, sweep
from jaxsal.threads import in_threads


class Prepared:
    """Each example's arrays for training, computed once and kept in the cache. Sources add up.

    Args:
        examples: what to prepare.
        prepare: from an example to its arrays by name.
        recipe: every setting and weight that `prepare` uses. With the example's files, jaxsal's
            code and the kind of device, it is the key in the cache.
        shape_of: where examples' arrays differ in shape, a function that tells an example's shape.
            A batch then holds one shape.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        prepare: Callable[[Example], Arrays],
        *recipe: object,
        shape_of: Callable[[Example], Hashable] = lambda _: None,
    ):
        folder = claim(f"prepared/{digest(_software(), *recipe)}", self)
        self.paths = [folder / f"{example.checksum}.safetensors" for example in examples]
        self.shapes = [shape_of(example) for example in examples]
        self._work = {p: (prepare, e) for p, e in zip(self.paths, examples, strict=True)}
        self._added: list[Prepared] = []  # Kept, and so their claims on the cache are too.

    def ready(self) -> "Prepared":
        """Prepare whatever the cache lacks."""
        work, self._work = self._work, {}
        paths = [path for path in work if not _is_whole(path)]

        def write(path: Path) -> None:
            if not _is_whole(path):
                prepare, example = work[path]
                arrays = {key: np.ascontiguousarray(a) for key, a in prepare(example).items()}
                with atomic(path, replace=True) as scratch:
                    scratch.write_bytes(save(arrays))

        if paths:
            trim()
            sweep(paths[0].parent)
            # Processes that share a cache start at different places, and find the rest done.
            first = len(paths) * jax.process_index() // jax.process_count()
            done = in_threads(write, paths[first:] + paths[:first])
            list(tqdm(done, "preparing", len(paths), False, disable=None))
            trim()
        return self

    def __iadd__(self, other: "Prepared") -> "Prepared":
        self.paths, self._work = self.paths + other.paths, self._work | other._work
        self.shapes = self.shapes + other.shapes
        self._added.append(other)
        return self

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Arrays:
        return load_file((self.ready() if self._work else self).paths[index])


class Rows(Prepared):
    """For a `prepare` that stacks many examples' arrays, as of a clip: each row is an example."""

    def ready(self) -> "Prepared":
        if self._work:
            files = super().ready().paths
            self.paths, self.shapes, self._rows = [], [], list[int]()
            for path in files:
                with safe_open(path, "numpy") as file:
                    count, *shape = next((file.get_slice(k).get_shape() for k in file.keys()), [0])  # noqa: SIM118
                self.paths += [path] * count
                self.shapes += [tuple(shape)] * count
                self._rows += range(count)
            require(self.paths, "no moment of the clips has fixations; are the times in ms?")
        return self

    def __getitem__(self, index: int) -> Arrays:
        path, row = self.ready().paths[index], self._rows[index]
        with safe_open(path, "numpy") as file:
            return {key: file.get_slice(key)[row] for key in file.keys()}  # noqa: SIM118


def _is_whole(path: Path) -> bool:
    try:
        with safe_open(path, "numpy"):
            return True
    except OSError, SafetensorError:
        return False


@cache
def _software() -> str:
    """Comments and layout are left out, so that editing them costs nothing."""
    package = Path(__file__).parents[1]
    code = [ast.dump(ast.parse(path.read_bytes())) for path in sorted(package.rglob("*.py"))]
    return digest(*code, jax.__version__, PIL.__version__, jax.local_devices()[0].device_kind)
