"""A model that runs over another, frozen one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from jax.typing import DTypeLike

from jaxsal.checkpoints.description import describe, rebuilt
from jaxsal.checkpoints.loading import load_model
from jaxsal.errors import InputError, require
from jaxsal.nn.family import edition, named_models
from jaxsal.nn.model import Model


@dataclass(frozen=True, eq=False)
class _Attached:
    """A base model that Flax does not see, and so that no checkpoint holds."""

    model: Model | None = None


class OverBase(Model):
    """`base` is the flat model, where that is a checkpoint; one with a name is not copied in."""

    attached = _Attached()

    def __init__(self, settings: Any, base: Model | None, dtype: DTypeLike):
        self.base, self.dtype = base, dtype
        self.settings = replace(settings, base=edition(settings.base))

    @property
    def flat_model(self) -> Model:
        base, name = self.base or self.attached.model, self.settings.base
        if base is None:
            raise InputError(
                f"this checkpoint was trained over the function {name}, and no checkpoint "
                "may choose code to run: name the function with --base, or base= in Python"
            )
        require(base.projection == "flat", f"the base {name} must be a flat model")
        return base

    @property
    def is_compiled(self) -> bool:
        return self.flat_model.is_compiled

    def attach(self, base: Model | None) -> None:
        if self.base is None and self.settings.base in named_models():
            base = load_model(self.settings.base, dtype=self.dtype)
        self.attached = _Attached(base)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"base": self.base and describe(self.base)}

    @classmethod
    def rebuilt(cls, about: Mapping[str, Any], dtype: DTypeLike, **parts: Any) -> Self:
        return super().rebuilt(
            about, dtype, base=about.get("base") and rebuilt(about["base"], dtype)
        )
