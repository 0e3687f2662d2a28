"""From whatever names a model to its predictor."""

from functools import cache, lru_cache
from pathlib import Path

from jaxsal.checkpoints.loading import SHIPPED, load_model, locate
from jaxsal.errors import InputError, require
from jaxsal.inference.flat import CLASSIC, classic_predictor, mds_predictor
from jaxsal.inference.functions import Function, find_function, function_predictor, names_a_function
from jaxsal.inference.panoramic import fusion_predictor, on_sphere
from jaxsal.inference.predictor import Predictor
from jaxsal.inference.readout import readout_predictor
from jaxsal.inference.vgg import vgg_predictor
from jaxsal.models.assembled import FusionModel, MDSModel, Model, ReadoutModel
from jaxsal.settings import Projection, Target

ModelSource = str | Path | Function

DEFAULT_MODEL = "lite"
NAMES = (*SHIPPED, *CLASSIC)
_WITHOUT_WEIGHTS = {
    "msi-net": ("model_salicon_cpu.pb", "https://github.com/alexanderkroner/saliency"),
    "salgan": ("gen_modelWeights0090.npz", "https://github.com/imatge-upc/salgan"),
}


def get_predictor(
    model: ModelSource,
    projection: Projection | None = None,
    *,
    target: Target | None = None,
    baselines: bool = False,
    base: ModelSource | None = None,
) -> Predictor:
    """The predictor for a model, adapted to `projection`. The last few are kept.

    `base` is the function that a fusion checkpoint was trained over, if it was.
    """
    require(target in (None, "gaze", "head"), f"target is gaze or head, not {target!r}")
    if callable(model) or (names_a_function(model) and not Path(model).exists()):
        predictor = function_predictor(model if callable(model) else find_function(str(model)))
    elif model in NAMES:
        predictor = _named(str(model), baselines and model == "fusion")
    else:
        path = checkpoint_path(model)
        predictor = _saved(path, path.stat().st_mtime_ns, baselines, base)

    if projection == "flat" or (projection is None and predictor.projection == "flat"):
        require(
            predictor.projection == "flat", f"{model} is a 360° model, and cannot take flat images"
        )
        return predictor
    require(
        target is None or not predictor.has_own_prior,
        f"{model} learned its latitude prior from its own data; leave out the target",
    )
    if predictor.on_sphere:
        return predictor.on_sphere(target or "gaze")
    return predictor if predictor.projection == "sphere" else on_sphere(predictor, target or "gaze")


def is_checkpoint(model: ModelSource) -> bool:
    return not callable(model) and model not in NAMES and Path(model).exists()


def checkpoint_path(model: str | Path) -> Path:
    name = str(model).lower().replace("_", "-")
    name = {"ced": "msi-net", "msinet": "msi-net"}.get(name, name)
    if not Path(model).exists() and name in _WITHOUT_WEIGHTS:
        file, address = _WITHOUT_WEIGHTS[name]
        raise InputError(
            f"{name} ships without weights: get {file} through {address} and run `jaxsal convert "
            f"{name} {file} --out DIR`, or train configs/{name.replace('-', '_')}.py; "
            "then name that folder"
        )
    require(Path(model).exists(), f"{model} is neither a checkpoint nor one of {', '.join(NAMES)}")
    return locate(Path(model).resolve())


def predictor_of(
    model: Model, name: str = "readout", *, baselines: bool = False, base: ModelSource | None = None
) -> Predictor:
    if isinstance(model, ReadoutModel):
        return readout_predictor(model, name)
    if isinstance(model, FusionModel):
        return fusion_predictor(model, _base_of(model, base), baselines=baselines)
    return mds_predictor(model) if isinstance(model, MDSModel) else vgg_predictor(model)


def _base_of(model: FusionModel, given: ModelSource | None) -> Predictor:
    name = model.settings.base
    if model.base is not None:
        return predictor_of(model.base)
    if name in NAMES:
        return get_predictor(name, "flat")
    require(
        given is not None,
        f"this checkpoint was trained over the function {name}, and no checkpoint may run code "
        "of its own choosing: name the function with --base, or base= in Python",
    )
    assert given is not None
    return get_predictor(given, "flat")


@cache
def _named(name: str, baselines: bool) -> Predictor:
    if name in CLASSIC:
        return classic_predictor(name)
    return predictor_of(load_model(name), name, baselines=baselines)


@lru_cache(maxsize=2)
def _saved(path: Path, _version: int, baselines: bool, base: ModelSource | None) -> Predictor:
    return predictor_of(load_model(path), baselines=baselines, base=base)
