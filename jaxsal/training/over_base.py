"""What the recipes for models over a frozen base have in common."""

from dataclasses import dataclass, replace
from typing import Any, Self

from jaxsal.checkpoints.over_base import OverBase
from jaxsal.inference.opening import is_checkpoint, open_model
from jaxsal.io.files import digest
from jaxsal.nn.family import edition
from jaxsal.nn.weights import weights_digest
from jaxsal.training.task import Run, Splits
from jaxsal.usercode import find_function, names_a_function, source_of


@dataclass(frozen=True)
class RunOverBase(Run):
    def completed(self, suffix: str) -> Self:
        return replace(self, model=replace(self.model, base=edition(self.model.base)))

    def build_over_base(self, kind: type[OverBase]) -> Any:
        """A base that is a checkpoint is copied in, so that the run needs nothing else."""
        base = open_model(self.model.base)
        model = self.build(kind, base=base if is_checkpoint(self.model.base) else None)
        model.attach(base)
        return model

    @property
    def base_code(self) -> str:
        name = self.model.base
        return source_of(find_function(name)) if names_a_function(name) else ""

    def sources(self, model: OverBase, splits: Splits, sample: Any) -> dict[str, Any]:
        """A `Task`'s fields that tell whether the base has changed. `sample` is its maps."""
        moments = [*sample.mean((-2, -1)).flat, *sample.std((-2, -1)).flat]
        return {
            "learned_from": [model.flat_model],
            "checksum": digest(splits.checksum, weights_digest(model.base)) if model.base else "",
            "code": self.base_code,
            "probe": moments if self.base_code else (),
        }
