"""Tables of named things that users can add to from their own files."""

import importlib

from jaxsal.errors import InputError


class Registry[Item](dict[str, Item]):
    """`home` is the module whose import registers the built-in items."""

    def __init__(self, kind: str, home: str):
        self.kind, self.home = kind, home

    def whole(self) -> "Registry[Item]":
        importlib.import_module(self.home)
        return self

    def find(self, name: str) -> Item:
        if name not in self.whole():
            raise InputError(
                f"no {self.kind} {name!r}; there are {', '.join(sorted(self))}. If it is your own, "
                "name the file that registers it with --code FILE.py, or import that file"
            )
        return self[name]
