"""The cache: results that can be made again. Past its limit, the longest unused go first."""

import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from jaxsal.errors import InputError

_GIGABYTES = 20
# Only these are ever removed, since the folder may be one that the user keeps other things in.
_HEX = "[0-9a-f]"
_ENTRIES = (
    *(f"{kind}/{_HEX * 32}" for kind in ("prepared", "composed", "tfds")),
    f"sample-{_HEX * 8}",
    "compiled/*-cache",
)
_DAY = 86_400
_held: dict[Path, object] = {}


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return Path(os.environ.get("JAXSAL_CACHE") or home / "jaxsal")


def claim(name: str, owner: object = None) -> Path:
    """An entry's folder, which is safe from `trim` while `owner`, or else this process, lives."""
    import filelock

    entry, claims = cache_folder() / name, cache_folder() / "claims"
    if owner is not None or entry not in _held:
        claims.mkdir(parents=True, exist_ok=True)
        handle, path = tempfile.mkstemp(dir=claims, prefix=f"{entry.name}.")
        os.close(handle)
        lock = filelock.FileLock(path, thread_local=False)
        lock.acquire()
        if owner is None:
            _held[entry] = lock
        else:
            weakref.finalize(owner, lock.release)
    with suppress(FileNotFoundError):
        os.utime(entry)
    return entry


def make_once(path: Path, write: Callable[[Path], None]) -> Path:
    """Have `write` make a folder that comes out the same each time, unless it is there."""
    from jaxsal.io.outputs import atomic, sweep

    if not path.exists():
        sweep(path.parent)
        try:
            with atomic(path) as scratch:
                write(scratch)
        except InputError:
            if not path.exists():  # Otherwise another process was first.
                raise
        trim()
    return path


def trim() -> None:
    """Come down to $JAXSAL_CACHE_GB, as far as entries that no process has claimed allow."""
    try:
        limit = 1e9 * float(os.environ.get("JAXSAL_CACHE_GB") or _GIGABYTES)
    except ValueError:
        raise InputError("JAXSAL_CACHE_GB must be a number of gigabytes") from None
    root, entries = cache_folder(), []
    for path in (path for pattern in _ENTRIES for path in root.glob(pattern)):
        with suppress(OSError):  # Another process may be trimming too.
            files = [path, *path.rglob("*")] if path.is_dir() else [path]
            entries.append((path.stat().st_mtime, sum(f.lstat().st_size for f in files), path))
    total, claimed = sum(size for _, size, _ in entries), _claimed(root)
    for _, size, path in sorted(entries):
        if total > limit and path.name not in claimed:
            total -= size
            with suppress(OSError):
                # Renamed first, so that a kill leaves no half of an entry under its name.
                gone = path.rename(path.with_name(os.urandom(16).hex())) if path.is_dir() else path
                shutil.rmtree(gone) if gone.is_dir() else gone.unlink()


def trim_daily() -> None:
    """For commands that add only compiled programs, and should not wait for a trim each time."""
    stamp = cache_folder() / "trimmed"
    with suppress(OSError):
        if not stamp.exists() or stamp.stat().st_mtime < time.time() - _DAY:
            stamp.touch()
            trim()


def _claimed(root: Path) -> set[str]:
    import filelock

    names = set()
    for path in root.glob("claims/*"):
        try:
            with filelock.FileLock(path, timeout=0):
                path.unlink(missing_ok=True)
        except OSError:
            names.add(path.name.split(".")[0])
    return names
