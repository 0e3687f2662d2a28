"""Running the user's own files and functions. No name from a checkpoint may come here."""

import ast
import hashlib
import importlib
import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxsal.errors import InputError, first_line, require

Function = Callable[..., Any]

_SOURCE = re.compile(r"(.+\.py|[A-Za-z_][\w.]+):([\w.<>]+)")
_handed_over: dict[str, Function] = {}


def run_file(path: Path) -> ModuleType:
    """Import a file, which may import its neighbours. It runs again only if it has changed."""
    require(path.is_file(), f"no such file: {path}")
    text, path = path.read_bytes(), path.resolve()
    name = f"{path.stem}_{hashlib.sha256(bytes(path) + text).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        sys.path.append(str(path.parent))
        try:
            with blamed_on(path):
                exec(compile(text, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            sys.path.remove(str(path.parent))
    return sys.modules[name]


@contextmanager
def blamed_on(place: object) -> Iterator[None]:
    """Whatever the user's code raises, as one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{place}: {type(error).__name__}: {first_line(error)}") from error


def names_a_function(source: object) -> bool:
    """Whether `source` is FILE.py:NAME or MODULE:NAME."""
    return isinstance(source, str) and bool(_SOURCE.fullmatch(source)) and not Path(source).exists()


def name_function(function: Function) -> str:
    """A name for settings to hold, under which this process finds the function again."""
    name = f"function:{getattr(function, '__qualname__', type(function).__name__)}"
    _handed_over[name] = function
    return name


def find_function(source: str) -> Function:
    if source in _handed_over:
        return _handed_over[source]
    require(names_a_function(source), f"write a function as FILE.py:NAME, not {source!r}")
    place, name = source.rsplit(":", 1)
    with blamed_on(place):
        module = run_file(Path(place)) if place.endswith(".py") else importlib.import_module(place)
    require(callable(getattr(module, name, None)), f"{place} has no function {name}")
    return getattr(module, name)


def source_of(thing: Any) -> str:
    """Its code without comments or layout; nothing, if that cannot be found."""
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(thing))))
    except OSError, TypeError, SyntaxError:
        return ""


def wanted_by(function: Function, known: Mapping[str, Any]) -> dict[str, Any] | None:
    """What a loss or metric asks for by name after the prediction; None if it must do without."""
    _, *parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = [p.name for p in named if p.default is p.empty]
    for name in required:
        require(
            name in known,
            f"{name_function(function)} asks for {name}; there are {', '.join(known)}",
        )
    if any(known[name] is None for name in required):
        return None
    return {p.name: known[p.name] for p in named if known.get(p.name) is not None}
