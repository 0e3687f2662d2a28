"""The registry of model families, through which all else knows them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxsal.nn.model import Model
from jaxsal.registry import Registry

WEIGHTS = Path(__file__).parents[1] / "weights"


class Converter(NamedTuple):
    """How `jaxsal convert NAME FILE...` makes a model of its authors' `files`, from `address`."""

    name: str
    read: Callable[..., Model]
    files: tuple[str, ...]
    address: str
    aliases: tuple[str, ...] = ()


class Family(NamedTuple):
    model: type[Model]
    recipes: Sequence[Any]
    named: Mapping[str, Path | Callable[[], Model]]
    converter: Converter | None


FAMILIES = Registry[Family]("model family", "jaxsal.models")


def register(
    name: str,
    model: type[Model],
    *,
    recipes: Sequence[Any] = (),
    named: Mapping[str, Path | Callable[[], Model]] | None = None,
    converter: Converter | None = None,
) -> None:
    """Make a family of models known to training, checkpoints, prediction and evaluation.

    Args:
        name: what its checkpoints call it.
        model: a subclass of `Model`.
        recipes: subclasses of `training.Run`. Without any, it is trained on images and their maps
            by `training.default_config(name)`.
        named: ready models by name, each an exported file or a function that builds one.
        converter: for `jaxsal convert`.
    """
    model.family = name
    FAMILIES[name] = Family(model, recipes, named or {}, converter)


def editions(name: str, *releases: str) -> dict[str, Path]:
    """A shipped model's files, the oldest first. Its bare name stands for the last.

    Runs refer to the edition that they were trained over, so a released one is never changed.
    """
    files = {f"{name}-{release}": WEIGHTS / f"{name}-{release}.safetensors" for release in releases}
    return {name: files[f"{name}-{releases[-1]}"]} | files


def edition(source: str) -> str:
    """A name for `source` that will keep its meaning when the shipped models are retrained."""
    file = named_models().get(source)
    return file.stem if isinstance(file, Path) and file.stem in named_models() else source


def named_models() -> dict[str, Path | Callable[[], Model]]:
    return {n: model for family in FAMILIES.whole().values() for n, model in family.named.items()}


def converters() -> dict[str, Converter]:
    return {f.converter.name: f.converter for f in FAMILIES.whole().values() if f.converter}
