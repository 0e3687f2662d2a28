"""The one writer: nothing is left half written, and no file of anyone else's is replaced."""

import json
import os
import shutil
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import filelock

from jaxsal.errors import InputError, first_line, require

_SCRATCH, _RECORD = ".writing-jaxsal-", ".jaxsal-outputs"
_Scratch = Callable[[], Path]


class Outputs:
    """A folder of results, with a hidden record of each file's name and checksum.

    A file may be replaced only while it is as the record has it. The record goes where the folder
    goes, and several processes may add to it.
    """

    def __init__(self, folder: Path):
        self.folder, self._lock = folder, threading.Lock()
        self._scratch: _Scratch | None = None
        self._written: dict[str, set[str]] = {}
        with suppress(OSError):
            for line in (folder / _RECORD).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A line that a full disk cut short.
                    name, checksum = json.loads(line)
                    self._written.setdefault(name, set()).add(checksum)

    def wrote(self, path: Path) -> bool:
        known = self._written.get(path.relative_to(self.folder).as_posix())
        return bool(known and path.is_file() and not path.is_symlink() and _checksum(path) in known)

    def is_free(self, name: str) -> bool:
        return not os.path.lexists(self.folder / name) or self.wrote(self.folder / name)

    def require_free(self, *names: str) -> None:
        for name in names:
            require(self.is_free(name), not_ours(self.folder / name))

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        """Files share one scratch folder meanwhile, since making one takes longer than a file."""
        with ExitStack() as folders:
            made = cache(lambda: folders.enter_context(_scratch_in(self.folder)))
            self._scratch = made
            try:
                yield
            finally:
                self._scratch = None

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """A place to write the file, which takes its name once it is whole."""
        shared = None if "/" in name else self._scratch
        with atomic(self.folder / name, replace=True, scratch=shared) as scratch:
            yield scratch
            self.require_free(name)
            # Recorded first, so that a kill cannot leave a file of ours unrecorded.
            checksum = _checksum(scratch)
            with self._lock:
                if checksum not in self._written.setdefault(name, set()):
                    with (self.folder / _RECORD).open("a", encoding="utf-8") as record:
                        record.write("\n" + json.dumps([name, checksum]))
                    self._written[name].add(checksum)

    def write(self, name: str, write: Callable[..., object], /, *content: Any, **more: Any) -> None:
        """`write(path, *content)`, through `file`."""
        with self.file(name) as scratch:
            write(scratch, *content, **more)


def not_ours(path: Path) -> str:
    return f"{path} is not an earlier output of jaxsal's; move it or choose another --out"


@contextmanager
def atomic(path: Path, *, replace: bool = False, scratch: _Scratch | None = None) -> Iterator[Path]:
    """A place to write a file or folder, which is moved to `path` once it is whole."""
    require(replace or not os.path.lexists(path), f"{path} exists already")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with nullcontext(scratch()) if scratch else _scratch_in(path.parent) as folder:
            try:
                yield folder / path.name
                (folder / path.name).replace(path)
            finally:
                if not (folder / path.name).is_dir():  # So that a full disk has room for the next.
                    (folder / path.name).unlink(missing_ok=True)
    except OSError as error:  # It names no file, or only the scratch one.
        raise InputError(f"cannot write {path}: {error.strerror or first_line(error)}") from None


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    scratch = Path(tempfile.mkdtemp(dir=folder, prefix=_SCRATCH))
    try:
        with filelock.FileLock(scratch / ".lock", thread_local=False):
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def sweep(folder: Path) -> None:
    """Remove what killed processes were writing in a folder. A live one holds its lock."""
    for scratch in folder.glob(f"{_SCRATCH}*/"):
        with suppress(OSError), filelock.FileLock(scratch / ".lock", timeout=0):
            shutil.rmtree(scratch, ignore_errors=True)


def _checksum(path: Path) -> str:
    total = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
        return f"{file.tell()}-{total:08x}"
