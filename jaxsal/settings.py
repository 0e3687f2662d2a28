"""Every setting of a run, as frozen dataclasses. docs/training.md explains each."""

import dataclasses
import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, get_args, get_origin

from jaxsal.errors import InputError, require

Projection = Literal["flat", "sphere"]
Target = Literal["gaze", "head"]
Settings = TypeVar("Settings")

IMAGENET_TRUNK = "timm/swin_tiny_patch4_window7_224.ms_in1k"
IMAGENET_VGG = "timm/vgg16.tv_in1k"


@dataclass(frozen=True)
class DataSettings:
    root: str = ""
    sigma: float = 0.0
    sigmas: dict[str, float] = field(default_factory=dict)
    usual_sigma: bool = False
    exclude: tuple[str, ...] = ()
    target: Literal["auto", "gaze", "head"] = "auto"
    compose: int = 0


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

    def __post_init__(self) -> None:
        _require_positive(
            self, "epochs", "batch_size", "accumulate", "learning_rate", "halve_every"
        )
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


@dataclass(frozen=True)
class FusionSettings:
    base: str = "gbvs"
    view_size: int = 512
    face_size: int = 512
    scale: Literal["face", "sphere"] = "face"
    stacking: Literal["stacked", "aligned"] = "stacked"
    padding: Literal["zeros", "cube"] = "zeros"
    widths: tuple[int, ...] = (32, 64, 128, 64, 32)
    prior: Literal["mean", "latitude"] = "mean"

    def __post_init__(self) -> None:
        _require_positive(self, "view_size", "face_size", "widths")


@dataclass(frozen=True)
class MergeSettings:
    widths: tuple[int, int, int] = (32, 64, 128)

    def __post_init__(self) -> None:
        _require_positive(self, "widths")


@dataclass(frozen=True)
class MDSSettings:
    input_size: tuple[int, int] = (288, 384)
    antialias: bool = True
    trunk: str = IMAGENET_TRUNK
    freeze_trunk: bool = False
    trunk_width: int = 96
    trunk_depths: tuple[int, int, int] = (2, 2, 6)
    encoder_widths: tuple[int, int, int] = (768, 768, 512)
    encoder_heads: tuple[int, int, int] = (12, 12, 8)
    decoder_widths: tuple[int, int, int, int] = (256, 128, 64, 32)
    stochastic_depth: float = 0.2
    feature_norm: bool = False
    feature_dropout: float = 0.0
    sampled_tokens: int = 0
    remat: bool = False

    def __post_init__(self) -> None:
        _require_positive(self, "input_size", "trunk_width", "encoder_widths", "encoder_heads")
        _require_positive(self, "decoder_widths")
        require(max(self.stochastic_depth, self.feature_dropout) < 1, "drop rates must be below 1")

    @property
    def has_imagenet_trunk(self) -> bool:
        """Whether the trunk stays exactly as anyone can download it."""
        return self.freeze_trunk and self.trunk == IMAGENET_TRUNK


@dataclass(frozen=True)
class ReadoutSettings:
    trunk: Literal["mobilenet", "dinov2"] = "mobilenet"
    input_size: tuple[int, int] = (288, 384)
    view_size: int = 224
    width: int = 32
    members: int = 1
    feature_dropout: float = 0.15

    def __post_init__(self) -> None:
        _require_positive(self, "input_size", "view_size", "width", "members")
        require(self.feature_dropout < 1, "feature_dropout must be below 1")


@dataclass(frozen=True)
class VGGSettings:
    input_size: tuple[int, int] = (240, 320)
    trunk: str = IMAGENET_VGG
    width: int = 64

    def __post_init__(self) -> None:
        _require_positive(self, "input_size")
        require(self.width >= 2, "width must be 2 or more")


@dataclass(frozen=True)
class AdversarialSettings:
    after_epochs: int = 15
    learning_rate: float = 3e-4
    content_weight: float = 0.05


@dataclass(frozen=True)
class FusionRun:
    task: Literal["fusion"] = "fusion"
    data: DataSettings = field(default_factory=DataSettings)
    model: FusionSettings = field(default_factory=FusionSettings)
    train: TrainSettings = field(default_factory=TrainSettings)


@dataclass(frozen=True)
class MDSRun:
    task: Literal["mds"] = "mds"
    data: DataSettings = field(default_factory=DataSettings)
    model: MDSSettings = field(default_factory=MDSSettings)
    train: ImageTrainSettings = field(default_factory=ImageTrainSettings)

    def __post_init__(self) -> None:
        require(
            self.model.freeze_trunk or not self.train.cache_frozen,
            "train.cache_frozen needs model.freeze_trunk=True",
        )


@dataclass(frozen=True)
class MergeRun:
    task: Literal["merge"] = "merge"
    stage1: str = ""
    data: DataSettings = field(default_factory=DataSettings)
    model: MergeSettings = field(default_factory=MergeSettings)
    train: ImageTrainSettings = field(default_factory=ImageTrainSettings)


@dataclass(frozen=True)
class ReadoutRun:
    task: Literal["readout"] = "readout"
    start: str = ""
    teacher: str = ""
    teacher_share: float = 0.5
    tuned_blocks: int = 0
    mirror: bool = False
    keep_statistics: bool = False
    data: DataSettings = field(default_factory=DataSettings)
    model: ReadoutSettings = field(default_factory=ReadoutSettings)
    train: ImageTrainSettings = field(default_factory=ImageTrainSettings)

    def __post_init__(self) -> None:
        require(self.teacher_share <= 1, "teacher_share cannot be above 1")
        require(not (self.teacher and self.mirror), "with a teacher, use train.augment, not mirror")
        require(
            not (self.train.cache_frozen and (self.tuned_blocks or self.teacher)),
            "tuned_blocks and teacher need train.cache_frozen=False",
        )


@dataclass(frozen=True)
class MSIRun:
    task: Literal["msi_net"] = "msi_net"
    start: str = ""
    data: DataSettings = field(default_factory=DataSettings)
    model: VGGSettings = field(default_factory=VGGSettings)
    train: TrainSettings = field(default_factory=TrainSettings)


@dataclass(frozen=True)
class SalGANRun:
    task: Literal["salgan"] = "salgan"
    start: str = ""
    data: DataSettings = field(default_factory=DataSettings)
    model: VGGSettings = field(default_factory=VGGSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    adversarial: AdversarialSettings = field(default_factory=AdversarialSettings)


Run = FusionRun | MDSRun | MergeRun | ReadoutRun | MSIRun | SalGANRun


def parse_run(values: Mapping[str, Any]) -> Run:
    """Check a config's values and make settings of them."""
    runs: dict[str, type[Run]] = {kind.task: kind for kind in get_args(Run)}
    require(values.get("task") in runs, f"config.task must be one of {', '.join(runs)}")
    return parse(runs[values["task"]], values)


def parse(kind: type[Settings], values: Any, path: str = "config") -> Settings:
    """Build the dataclass `kind` from nested values, which may be text from a command line."""
    require(isinstance(values, Mapping), f"{path} is a group of settings, not a value")
    types = {item.name: item.type for item in dataclasses.fields(kind)}  # type: ignore[arg-type]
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
    try:
        result = (
            {"true": True, "false": False}[str(value).lower()] if kind is bool else kind(str(value))
        )
    except (KeyError, ValueError):
        wanted = {bool: "True or False", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"{path} must be {wanted}, not {value!r}") from None
    require(kind is str or 0 <= result < math.inf, f"{path} cannot be {value}")
    return result


def _require_positive(settings: object, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        values = value if isinstance(value, tuple) else (value,)
        require(min(values, default=0) > 0, f"{name} must be positive, not {value}")
