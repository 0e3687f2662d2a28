"""The commands' flags."""

import argparse
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, get_args

from jaxsal.choices import FLIPS, ORIGINS, MapValues, NamedProjection, NamedStereo

FORMATS = {"npy": ".npy", "png": ".png", "overlay": ".overlay.jpg", "viewer": ".viewer.html"}
PRECISIONS = {"auto": None, "float32": "float32", "bfloat16": "bfloat16"}
_MODEL = "lite, best or another model's name, a checkpoint, or FILE.py:FUNCTION"
_PROTOCOLS = ("default", "mit", "mds", "salient360-2017", "salient360-2018")
_SPLITS = ("train", "val", "test", "all")
_PLACEMENTS = ("fit", "fill", "shrink", "actual", "stretch")
_UNITS = ("pixels", "fraction", "percent", "degrees", "radians")
_PRESETS = (
    *("ultrafast", "superfast", "veryfast", "faster", "fast"),
    *("medium", "slow", "slower", "veryslow", "placebo"),
)
_OVERRIDE = "--config."
_MOST_TILES, _MOST_KBPS = (90, 180), 1e9

Parser = argparse.ArgumentParser


class _Parser(Parser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="jaxsal", description="Where people look, in flat and 360° images.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module, add_flags in (
        ("predict", "predict", _predict),
        ("views", "views", _views),
        ("crop", "crop", _crop),
        ("tiles", "tiles", _tiles),
        ("encode", "encode", _encode),
        ("import-gaze", "import_gaze", _import_gaze),
        ("train", "runs", _train),
        ("eval", "runs", _evaluate),
        ("compare", "runs", _compare),
        ("convert", "runs", _convert),
        ("export", "runs", _export),
        ("uhm-bases", "runs", _uhm_bases),
    ):
        summary = add_flags.__doc__
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(module=module)
        add_flags(command)
        command.add_argument(
            "--code",
            type=Path,
            action="append",
            default=[],
            metavar="FILE.py",
            help="yours, which registers a model, trunk, metric or reader",
        )

    words, overrides, rest = iter(argv), {}, []
    for word in words:
        if word.startswith(_OVERRIDE) and argv[0] in ("train", "compare"):
            key, equals, value = word.removeprefix(_OVERRIDE).partition("=")
            overrides[key] = value if equals else next(words, "--")
            if not equals and overrides[key].startswith("--"):
                parser.error(f"{word} needs a value, as in {word}=VALUE")
        else:
            rest.append(word)
    return parser.parse_args(rest, argparse.Namespace(overrides=overrides))


def _predict(command: Parser) -> None:
    """Write a saliency map for each image or video."""
    _mapping_flags(command, "images, videos or folders")
    command.add_argument(
        "--save",
        type=_formats,
        default=list(FORMATS)[:3],
        metavar=",".join(FORMATS),
        help="default: all but viewer",
    )
    command.add_argument(
        "--sphere-width", type=_number(int, 2, 32768), metavar="PX", help="default: 2048"
    )
    _view_flags(command)
    _video_flags(command)


def _views(command: Parser) -> None:
    """Find a panorama's best viewports, or make a flat film of a 360° video's best view."""
    _mapping_flags(command, "panoramas, 360° videos, folders, or .npy maps")
    _view_flags(command)
    _video_flags(command)
    command.set_defaults(fov=None)
    command.epilog = "A film's view is 90° across and 16:9, unless --fov says otherwise."


def _crop(command: Parser) -> None:
    """Crop flat images and videos to other aspect ratios, around where people look."""
    _mapping_flags(command, "images, videos, folders, or .npy maps")
    command.add_argument(
        "--aspect", type=_aspects, required=True, metavar="W:H[,W:H...]", help="as in 9:16,1:1"
    )
    _video_flags(command)


def _encode(command: Parser) -> None:
    """Encode flat or 360° videos with their bits where people look."""
    _mapping_flags(command, "videos or folders")
    add, add_rate = command.add_argument, command.add_mutually_exclusive_group().add_argument
    add_rate("--crf", type=_number(float, 0, 51), help="default: 23 for h264, and 28 for hevc")
    add_rate("--bitrate", type=_number(float, 1, 2e6), metavar="KBPS", help="of the pictures")
    add("--codec", type=str.lower, choices=("h264", "hevc"), default="h264", help="default: h264")
    add("--preset", choices=_PRESETS, default="medium", metavar="NAME", help="default: medium")
    _offset_flags(command)
    _video_flags(command)


def _tiles(command: Parser) -> None:
    """Give each tile of an image or video its attention, bitrate and QP offset."""
    _mapping_flags(command, "images, videos, folders, or .npy maps")
    add = command.add_argument
    add("--grid", type=_grid, default=(4, 8), metavar="ROWSxCOLUMNS", help="default: 4x8")
    add(
        "--bitrate",
        type=_number(float, None, _MOST_KBPS),
        default=10_000.0,
        metavar="KBPS",
        help="of all tiles; default: 10000",
    )
    add(
        "--floor",
        type=_number(float, 0, _MOST_KBPS),
        metavar="KBPS",
        help="of each tile; default: a quarter of an even split",
    )
    _offset_flags(command)
    add(
        "--frame-size",
        type=_size,
        metavar="WIDTHxHEIGHT",
        help="to be encoded; default: the input's",
    )
    add(
        "--segment",
        type=_number(float, 0.01, 1e6),
        default=2.0,
        metavar="SECONDS",
        help="default: 2",
    )
    _view_flags(command, counted=False)
    _video_flags(command)


def _import_gaze(command: Parser) -> None:
    """Make a data set of an eye tracker's or a headset's exported tables."""
    add = command.add_argument
    add("tables", nargs="+", type=Path, metavar="TABLE", help="files, or folders of them")
    add("--images", type=Path, required=True, metavar="DIR", help="that were shown")
    add("--out", type=Path, required=True, metavar="DIR")
    add(
        "--columns",
        default="",
        metavar="ROLE=NAME,...",
        help="image, observer, x, y, time, duration, validity, event, index, yaw, pitch, "
        "direction=X:Y:Z or quaternion=X:Y:Z:W",
    )
    add("--screen", type=_size, metavar="WIDTHxHEIGHT", help="that x and y are on")
    add(
        "--placement",
        type=_placement,
        metavar="|".join((*_PLACEMENTS, "LEFT,TOP,WIDTH,HEIGHT")),
        help="of an image on the screen; default: fit, centred",
    )
    corners = *ORIGINS, "centre"
    add("--origin", type=_british, choices=corners, help="of x and y; default: top-left")
    add("--units", type=_unit, choices=_UNITS, help="default: pixels, or degrees for angles")
    add("--swap-axes", dest="swap", action="store_const", const=True, help="x is y, and y is x")
    add(
        "--degrees",
        type=_number(float, 1, 180),
        metavar="DEG",
        help="of visual angle across the screen; default: 37",
    )
    add("--axes", choices=("unity", "openxr", "unreal"), help="of vectors; default: unity")
    add("--flip", choices=FLIPS, help="which of them count backward")
    add("--turn", type=_number(float, -360, 360), metavar="DEG", help="is added to the yaw")
    add("--time-unit", choices=("s", "ms", "us", "ns"), help="default: as the header or rate says")
    add("--valid", type=_words, metavar="VALUE,...", help="the validity column's good values")
    add("--keep-samples", action="store_const", const=True, help="do not look for fixations")
    _alignment_flag(command)


def _alignment_flag(command: Parser) -> None:
    command.add_argument(
        "--no-alignment-check",
        dest="check_alignment",
        action="store_false",
        help="accept gaze that would fit its images better flipped",
    )


def _folds_flag(command: Parser, text: str) -> None:
    command.add_argument("--folds", type=_number(int, 2, 100), metavar="K", help=text)


def _train(command: Parser) -> None:
    """Train a model, or resume its run."""
    command.epilog = "Change any setting with --config.KEY=VALUE, as in --config.data.root=DIR."
    add = command.add_argument
    add("--config", required=True, metavar="FILE_OR_NAME[:VARIANT]")
    add("--workdir", type=Path, metavar="DIR", help="default: under runs/")
    add("--stop-after", type=_number(int), metavar="STEPS", help="save and stop")
    add("--precision", choices=PRECISIONS, help="as --config.train.precision")
    _folds_flag(command, "also score the recipe by cross-validation over images")
    add("--distributed", action="store_true", help="join the other tasks of a Slurm or MPI job")
    add("--coordinator", metavar="HOST:PORT", help="of process 0, to join processes by hand")
    add("--processes", type=_number(int), metavar="N", help="with --coordinator")
    add("--process", type=_number(int, 0), metavar="INDEX", help="with --coordinator")


def _evaluate(command: Parser) -> None:
    """Score models or saved maps on a data set. Name several to compare them."""
    add = command.add_argument
    for flag, kind, metavar, text in (
        ("ckpt", Path, "DIR", "a run's folder or one step in it"),
        ("model", str, "NAME", _MODEL),
        ("predictions", Path, "DIR", "maps named as the images"),
    ):
        add(
            f"--{flag}",
            dest="sources",
            action="extend",
            nargs="+",
            type=_tagged(flag, kind),
            metavar=metavar,
            help=text,
        )
    add("--data", type=Path, metavar="DIR", help="default: the run's own data")
    add("--split", choices=_SPLITS, help="default: val")
    add("--sigma", type=_number(float), metavar="PX_OR_DEG", help="blurs fixations into maps")
    add("--protocol", choices=_PROTOCOLS, default="default")
    add("--emd", action="store_true", help="add the earth mover's distance")
    add("--metric", action="append", default=[], metavar="NAME", help="one more, or FILE.py:NAME")
    add("--include-training", action="store_true", help="also score what a model was trained on")
    _folds_flag(command, "fine-tune the model, and score that by cross-validation over images")
    _alignment_flag(command)
    add("--out", type=Path, metavar="DIR", help="default: under out/")
    _model_flags(command)


def _compare(command: Parser) -> None:
    """Train and score the fusion paper's table: base models by fusion methods."""
    command.epilog = "Change any training setting with --config.KEY=VALUE."
    add = command.add_argument
    add("--data", type=Path, required=True, metavar="DIR")
    add(
        "--bases",
        nargs="+",
        default=["gbvs", "bms", "uhm", "lite"],
        metavar="MODEL",
        help="default: gbvs bms uhm lite",
    )
    add(
        "--config",
        default="fusion",
        metavar="FILE_OR_NAME[:VARIANT]",
        help="default: fusion; fusion:paper is as published",
    )
    add("--split", choices=("val", "test"), help="default: test, where there is one")
    add("--protocol", choices=_PROTOCOLS, help="default: the paper's on Salient360!")
    add("--out", type=Path, required=True, metavar="DIR")


def _convert(command: Parser) -> None:
    """Make a checkpoint of a paper's published weights."""
    command.add_argument("kind", help="the model's name, as the manual gives it")
    command.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="as its authors publish them",
    )
    command.add_argument("--out", type=Path, required=True, metavar="DIR")


def _export(command: Parser) -> None:
    """Write a model as one small .safetensors file, or as an .onnx file that runs without JAX."""
    add = command.add_argument
    add("model", metavar="MODEL", help="a run's folder, a file, or a name such as lite")
    add("--out", type=Path, required=True, metavar="FILE.safetensors|FILE.onnx")
    add("--projection", choices=("flat", "sphere"), help="that an ONNX file takes; default: flat")
    add("--target", choices=("gaze", "head"), help="of an ONNX file on the sphere; default: gaze")


def _uhm_bases(command: Parser) -> None:
    """Learn UHM's bases from photographs."""
    command.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="images or folders")
    command.add_argument("--out", type=Path, required=True, metavar="FILE.npz")


def _mapping_flags(command: Parser, inputs: str) -> None:
    command.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help=inputs)
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    source = command.add_mutually_exclusive_group()
    source.add_argument("--model", help=f"{_MODEL} (default: lite)")
    source.add_argument(
        "--map", type=Path, metavar="FILE_OR_DIR", help="your own, in place of a model"
    )
    command.set_defaults(sphere_width=None)
    _model_flags(command)


def _model_flags(command: Parser) -> None:
    for flag, kind, text in (
        ("projection", NamedProjection, "what the images are; auto goes by metadata, then content"),
        ("stereo", NamedStereo, "how two eyes' views are packed"),
        ("map-values", MapValues, "what your own maps or function hold; auto knows a log density"),
    ):
        command.add_argument(f"--{flag}", choices=get_args(kind), default="auto", help=text)
    command.add_argument("--precision", choices=PRECISIONS, help="what the layers compute in")
    command.add_argument("--target", choices=("gaze", "head"), help="on the sphere; default: gaze")
    command.add_argument("--base", metavar="FILE.py:FUNCTION", help="that a run was trained over")


def _view_flags(command: Parser, *, counted: bool = True) -> None:
    command.add_argument(
        "--fov",
        type=_fov,
        default=(90.0, 90.0),
        metavar="DEG[xDEG]",
        help="of a viewport, across and up; default: 90x90",
    )
    if counted:
        command.add_argument(
            "--count",
            type=_number(int, 1, 100),
            default=3,
            metavar="N",
            help="of best views; default: 3",
        )


def _offset_flags(command: Parser) -> None:
    add = command.add_argument
    add(
        "--qp-strength",
        type=_number(float, 0, 51),
        default=3.0,
        metavar="QP",
        help="for each halving of a share; default: 3",
    )
    add(
        "--qp-limit",
        type=_number(int, 0, 51),
        default=12,
        metavar="QP",
        help="the largest offset; default: 12",
    )


def _video_flags(command: Parser) -> None:
    command.add_argument(
        "--rate",
        type=_number(float, 1e-6, 1000),
        metavar="FPS",
        help="frames of a video that the model sees; default: 5, or 1 if it knows no motion",
    )
    command.add_argument(
        "--smoothing",
        type=_number(float, 0, 1e6),
        metavar="SECONDS",
        help="time constant of a video's maps; default: 0, or 1 if the model knows no motion",
    )


def _tagged(flag: str, kind: Callable[[str], Any]) -> Callable[[str], tuple[str, Any]]:
    return lambda text: (flag, kind(text))


def _formats(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    if not set(names) <= set(FORMATS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(FORMATS)}, not {text!r}")
    return list(dict.fromkeys(names))


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in text.split(","))


def _british(text: str) -> str:
    return text.lower().replace("center", "centre")


def _unit(text: str) -> str:
    """Any beginning of a unit's name will do, and so will the usual other words."""
    word = re.sub(r"^(norm.*|fractions)$", "fraction", text.lower().replace("px", "pixels"))
    return next((unit for unit in _UNITS if len(word) > 2 and unit.startswith(word)), text)


def _placement(text: str) -> str | tuple[float, ...]:
    if text in _PLACEMENTS:
        return text
    if not re.fullmatch(r"(-?\d+(\.\d*)?,){2}[1-9]\d*(\.\d*)?,[1-9]\d*(\.\d*)?", text):
        known = ", ".join(_PLACEMENTS)
        raise argparse.ArgumentTypeError(f"write {known} or LEFT,TOP,WIDTH,HEIGHT, not {text!r}")
    return tuple(map(float, text.split(",")))


def _aspects(text: str) -> dict[str, float]:
    ratios = {}
    for word in _words(text.lower()):
        parts = re.fullmatch(r"(\d{1,5}(?:\.\d{1,5})?)[:x×/](\d{1,5}(?:\.\d{1,5})?)", word)
        width, height = map(float, parts.groups()) if parts else (0, 0)
        if not (parts and width and height):
            raise argparse.ArgumentTypeError(f"write WIDTH:HEIGHT, as in 9:16, not {word!r}")
        ratios[":".join(parts.groups())] = width / height
    return ratios


def _grid(text: str) -> tuple[int, ...]:
    parts = re.fullmatch(r"(\d+)[x×](\d+)", text.lower())
    if not parts:
        raise argparse.ArgumentTypeError(f"write ROWSxCOLUMNS, as in 4x8, not {text!r}")
    return tuple(
        _number(int, 1, most)(n) for n, most in zip(parts.groups(), _MOST_TILES, strict=True)
    )


def _size(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"([1-9]\d{0,4})[x×]([1-9]\d{0,4})", text.lower())
    if not parts:
        raise argparse.ArgumentTypeError(f"write WIDTHxHEIGHT, as in 3840x1920, not {text!r}")
    return int(parts[2]), int(parts[1])


def _fov(text: str) -> tuple[float, float]:
    parts = re.fullmatch(r"(\d+(?:\.\d*)?)(?:[x×](\d+(?:\.\d*)?))?", text.lower())
    if not parts:
        raise argparse.ArgumentTypeError(f"write degrees, as in 90 or 100x90, not {text!r}")
    across, up = (_number(float, 5, 175)(angle or parts[1]) for angle in parts.groups())
    return across, up


def _number(kind: Any, least: float | None = None, most: float = math.inf) -> Callable[[str], Any]:
    """Positive, unless `least` says what the lowest is."""

    def number(text: str) -> Any:
        value = kind(text)
        if not (
            (value > 0 if least is None else value >= least) and value <= most and value < math.inf
        ):
            bounds = "above 0" if least is None else f"at least {least}"
            bounds += f" and at most {most:,.0f}" if most < math.inf else ""
            raise argparse.ArgumentTypeError(f"must be {bounds}, not {text}")
        return value

    return number
