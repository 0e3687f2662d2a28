"""Write docs/api.md from the docstrings: `python docs/write_api.py`."""

import ast
import importlib
import inspect
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
MODULES = (
    "",
    *(f".{name}" for name in ("sphere", "viewport", "metrics", "losses", "evaluation", "data")),
    *(f".{name}" for name in ("training", "classic", "image", "optimizers", "models", "trunks")),
    ".checkpoints",
)


def public(suffixes: Sequence[str] = MODULES) -> Iterator[tuple[str, object]]:
    """The functions and classes of these modules."""
    for module in (importlib.import_module(f"jaxsal{suffix}") for suffix in suffixes):
        for name in getattr(module, "__all__", None) or dir(module):
            found = inspect.unwrap(getattr(module, name))
            is_own = getattr(found, "__module__", "") == module.__name__
            if (
                callable(found)
                and not name.startswith("_")
                and (is_own or hasattr(module, "__all__"))
            ):
                yield name, found


def page() -> str:
    parts = ["# API reference", "Written from the docstrings by `python docs/write_api.py`."]
    seen = set()
    for suffix in MODULES:
        parts += [f"## jaxsal{suffix}", inspect.getdoc(importlib.import_module(f"jaxsal{suffix}"))]
        for name, found in public([suffix]):
            if found not in seen:
                seen.add(found)
                text = f"{_signature(name, found)}\n\n{inspect.getdoc(found)}"
                parts += [f"### {name}", f"```text\n{text}\n```"]
    return "\n\n".join(parts) + "\n"


def _signature(name: str, found: object) -> str:
    """As written, so that it does not change with the version of Python or JAX."""
    node = ast.parse(textwrap.dedent(inspect.getsource(found))).body[0]
    if isinstance(node, ast.ClassDef):
        node = next((n for n in node.body if getattr(n, "name", "") == "__init__"), None)
    if node is None:
        return name
    arguments = ast.unparse(node.args).removeprefix("self, ")
    result = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    return textwrap.fill(f"{name}({arguments}){result}", 100, subsequent_indent="    ")


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
