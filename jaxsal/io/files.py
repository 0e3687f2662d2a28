"""Finding files by name, and digests of them."""

import hashlib
import mimetypes
import unicodedata
from collections.abc import Callable, Collection
from pathlib import Path

from jaxsal.errors import require

# Pictures and films that Python's table of types lacks.
_OTHER_MEDIA = (
    *(".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".orf", ".rw2", ".insp", ".insv", ".360"),
    *(".jxl", ".jp2", ".exr", ".psd", ".tga", ".qoi", ".mpo", ".apng", ".lrv", ".braw", ".r3d"),
)


def plain_name(name: str) -> str:
    """A name as it is matched: in lower case, and with accents composed, as macOS does not."""
    return unicodedata.normalize("NFC", name).lower()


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


def other_media(folder: Path, suffixes: Collection[str], also: Collection[str] = ()) -> list[Path]:
    """The images and videos that `files_in` passes over; `also` has more of their suffixes."""

    def is_media(path: Path) -> bool:
        kind = mimetypes.guess_type(f"x{path.suffix}")[0] or ""
        return path.suffix.lower() in (*_OTHER_MEDIA, *also) or kind.startswith(("image", "video"))

    return [p for p in visible(folder) if p.suffix.lower() not in suffixes and is_media(p)]


def by_stem(
    paths: list[Path], stem: Callable[[Path], str] = lambda path: plain_name(path.stem)
) -> dict[str, Path]:
    """Files by their plain stem, which must tell them apart."""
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
