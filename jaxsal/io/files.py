"""Folders, digests and writes that are never left half done."""

import errno
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxsal.errors import InputError, require

SCRATCH = ".writing-"


def cache_folder() -> Path:
    """Where results that can be made again are kept."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return Path(os.environ.get("JAXSAL_CACHE") or home / "jaxsal")


def visible(folder: Path) -> list[Path]:
    """A folder's entries, in order, without hidden ones."""
    require(folder.is_dir(), f"no such folder: {folder}")
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def find(folder: Path, *names: str) -> Path | None:
    """The entry with one of these lower-case names, in any letter case."""
    found = [path for path in visible(folder) if path.name.lower() in names]
    require(len(found) < 2, f"{folder} holds both {' and '.join(path.name for path in found)}")
    return next(iter(found), None)


def find_path(folder: Path, *names: str) -> Path | None:
    """`folder / a / b`, in any letter case."""
    if folder.joinpath(*names).exists():
        return folder.joinpath(*names)
    found = find(folder, names[0].lower()) if folder.is_dir() else None
    return found and find_path(found, *names[1:])


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    return [p for p in visible(folder) if p.suffix.lower() in suffixes and not p.is_dir()]


def by_stem(
    paths: list[Path], stem: Callable[[Path], str] = lambda path: path.stem.lower()
) -> dict[str, Path]:
    """Files by their lower-case stem, which must tell them apart."""
    found: dict[str, Path] = {}
    for path in paths:
        other = found.setdefault(stem(path), path)
        require(other == path, f"{other} and {path} share the name {path.stem}; rename one")
    return found


def digest(*parts: object) -> str:
    """A short hash of values and bytes, and of the contents of any `Path` among them."""
    total = hashlib.sha256()
    for part in parts:
        content = part.read_bytes() if isinstance(part, Path) else part
        data = content if isinstance(content, bytes) else repr(content).encode()
        total.update(hashlib.sha256(data).digest())
    return total.hexdigest()[:32]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A place to write a file or folder, which is moved to `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=path.parent, prefix=SCRATCH))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    except OSError as error:
        # A failed write names no file, or only the scratch one.
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, "utf-8", "replace")


def make_once(path: Path, write: Callable[[Path], None]) -> Path:
    """Have `write` make a folder that comes out the same each time, unless it is there."""
    if not path.exists():
        try:
            with atomic(path) as scratch:
                write(scratch)
        except OSError:
            if not path.exists():  # Otherwise another process was first.
                raise
    return path
