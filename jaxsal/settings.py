"""The settings that all runs share, as frozen dataclasses. docs/training.md explains each."""

import dataclasses
import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args, get_origin, get_type_hints

from jaxsal.choices import NamedProjection, NamedStereo
from jaxsal.errors import InputError, require


@dataclass(frozen=True)
class DataSettings:
    """Where a data set is, and how to read it.

    Attributes:
        root: its folder; empty for the built-in synthetic sample.
        sigma: the blur of fixations that have no map, in pixels, or in degrees on the sphere.
        sigmas: the same for the sets of these folder names.
        usual_sigma: where no blur is given, take 2.7% of the longer side, or 3.34°.
        exclude: patterns of names to leave out, such as "cat2000/Sketch*".
        target: which of Salient360!'s maps to read.
        compose: how many composed spheres to make of a flat set.
        projection, stereo: what the images are, as for `jaxsal.predict`.
        check_alignment: refuse fixations that fit their images clearly better flipped.
        fold: (k, K) makes the kth of K parts of the train and val images the test split.
    """

    root: str = ""
    sigma: float = 0.0
    sigmas: dict[str, float] = field(default_factory=dict)
    usual_sigma: bool = False
    exclude: tuple[str, ...] = ()
    target: Literal["auto", "gaze", "head"] = "auto"
    compose: int = 0
    projection: NamedProjection = "auto"
    stereo: NamedStereo = "auto"
    check_alignment: bool = True
    fold: tuple[int, int] = (0, 0)

    def __post_init__(self) -> None:
        require(self.fold[0] <= self.fold[1], "data.fold is k,K, for the kth of K folds")


@dataclass(frozen=True)
class TrainSettings:
    epochs: int = 20
    batch_size: int = 4
    accumulate: int = 1
    optimizer: Literal["adam", "adamw", "adam8bit", "nesterov"] = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    clip_norm: float = 0.0
    schedule: Literal["constant", "step", "cosine"] = "constant"
    halve_every: int = 10
    patience: int = 0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    seed: int = 0
    loss: str = ""

    def __post_init__(self) -> None:
        require_positive(self, "epochs", "batch_size", "accumulate", "learning_rate", "halve_every")
        require(self.batch_size % self.accumulate == 0, "accumulate must divide batch_size")


@dataclass(frozen=True)
class ImageTrainSettings(TrainSettings):
    augment: bool = False
    zoom: float = 0.0
    cache_frozen: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            not (self.cache_frozen and (self.augment or self.zoom)),
            "cached features cannot be augmented: with train.cache_frozen, "
            "set train.augment=False and train.zoom=0",
        )


def parse[Settings](kind: type[Settings], values: Any, path: str = "config") -> Settings:
    """Build the dataclass `kind` from nested values, which may be text from a command line."""
    require(isinstance(values, Mapping), f"{path} is a group of settings, not a value")
    hints = get_type_hints(kind)
    types = {item.name: hints[item.name] for item in dataclasses.fields(kind)}  # type: ignore[arg-type]
    for key in values.keys() - types.keys():
        close = difflib.get_close_matches(key, types, 1)
        hint = f"did you mean {path}.{close[0]}?" if close else f"there are {', '.join(types)}"
        raise InputError(f"no setting {path}.{key}; {hint}")
    return kind(**{key: _convert(types[key], v, f"{path}.{key}") for key, v in values.items()})


def _convert(kind: Any, value: Any, path: str) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    require(value is not None, f"this config needs --{path}=VALUE")
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return parse(kind, value, path)
    require(isinstance(value, Mapping) == (origin is dict), f"{path} cannot be {value!r}")
    if origin is dict:
        return {key: _convert(parts[1], item, f"{path}.{key}") for key, item in value.items()}
    if origin is Literal:
        require(value in parts, f"{path} must be one of {', '.join(parts)}, not {value!r}")
        return value
    if origin is tuple:
        if not isinstance(value, list | tuple):
            brackets = "() " if parts[0] is str else "()[] "
            value = [item.strip(" '\"") for item in str(value).strip(brackets).split(",") if item]
        require(... in parts or len(value) == len(parts), f"{path} needs {len(parts)} values")
        return tuple(_convert(parts[0], item, path) for item in value)
    require(kind in (bool, int, float, str), f"{path} must be a number, text, a tuple or a group")
    try:
        result = (
            {"true": True, "false": False}[str(value).lower()] if kind is bool else kind(str(value))
        )
    except KeyError, ValueError:
        wanted = {bool: "True or False", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"{path} must be {wanted}, not {value!r}") from None
    require(kind is str or 0 <= result < math.inf, f"{path} cannot be {value}")
    return result


def require_positive(settings: object, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        values = value if isinstance(value, tuple) else (value,)
        require(min(values, default=0) > 0, f"{name} must be positive, not {value}")
