"""Write docs/api.md from the docstrings: `python docs/write_api.py`."""

import ast
import importlib
import inspect
import textwrap
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
MODULES = (
    "",
    ".sphere",
    ".viewport",
    ".metrics",
    ".losses",
    ".evaluation",
    ".classic",
    ".image",
    ".optimizers",
    ".models",
    ".checkpoints",
)


def page() -> str:
    parts = ["# API reference", "Written from the docstrings by `python docs/write_api.py`."]
    for module in (importlib.import_module(f"jaxsal{name}") for name in MODULES):
        parts += [f"## {module.__name__}", inspect.getdoc(module) or ""]
        for name in getattr(module, "__all__", None) or dir(module):
            found = inspect.unwrap(getattr(module, name))
            is_own = (
                hasattr(module, "__all__") or getattr(found, "__module__", "") == module.__name__
            )
            if (
                callable(found)
                and not name.startswith("_")
                and (is_own or module.__name__ == "jaxsal")
            ):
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
