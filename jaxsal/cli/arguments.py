"""The commands' flags."""

import argparse
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

FORMATS = {"npy": ".npy", "png": ".png", "overlay": ".overlay.jpg"}
_MODEL = "mds-small, gbvs, bms, a run's folder or an exported file"
_OVERRIDE = "--config."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="jaxsal", description="Where people look, in flat and 360° images.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, module: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(module=module)
        return added

    predict = command("predict", "Write a saliency map for each image.", "predict")
    predict.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="images or folders")
    predict.add_argument("--out", type=Path, required=True, metavar="DIR")
    predict.add_argument("--model", help=f"{_MODEL} (default: mds-small)")
    predict.add_argument("--save", type=_formats, default=list(FORMATS), metavar=",".join(FORMATS))
    predict.add_argument("--sphere-width", type=_positive(int), metavar="PX", help="default: 2048")

    train = command("train", "Train a model, or resume its run.", "train")
    train.epilog = "Change any setting with --config.KEY=VALUE, as in --config.data.root=DIR."
    train.add_argument("--config", required=True, metavar="FILE[:VARIANT]")
    train.add_argument("--workdir", type=Path, metavar="DIR", help="default: under runs/")
    train.add_argument("--stop-after", type=_positive(int), metavar="STEPS", help="save and stop")

    evaluate = command("eval", "Score a model, or saved maps, on a data set.", "evaluate")
    source = evaluate.add_mutually_exclusive_group(required=True)
    source.add_argument("--ckpt", type=Path, metavar="DIR", help="a run's folder or one step in it")
    source.add_argument("--model", metavar="NAME", help=_MODEL)
    source.add_argument("--predictions", type=Path, metavar="DIR", help="maps named as the images")
    evaluate.add_argument("--data", type=Path, metavar="DIR", help="default: the run's own data")
    evaluate.add_argument("--split", choices=("train", "val", "test", "all"), help="default: val")
    evaluate.add_argument(
        "--sigma", type=_positive(float), metavar="PX_OR_DEG", help="blurs fixations into maps"
    )
    evaluate.add_argument("--out", type=Path, metavar="DIR", help="default: under out/")
    for each in (predict, evaluate):
        each.add_argument("--projection", choices=("auto", "flat", "sphere"), default="auto")

    convert = command("convert", "Make a checkpoint of a paper's published weights.", "convert")
    convert.add_argument("kind", choices=("mds-vitnet",))
    convert.add_argument("files", nargs=2, type=Path, metavar="FILE", help="both .pth files")
    convert.add_argument("--out", type=Path, required=True, metavar="DIR")

    export = command("export", "Write a run's best step as one small float16 file.", "export")
    export.add_argument("run", type=Path, metavar="DIR")
    export.add_argument("--out", type=Path, required=True, metavar="FILE")

    words, overrides, rest = iter(argv), {}, []
    for word in words:
        if word.startswith(_OVERRIDE) and argv[0] == "train":
            key, equals, value = word.removeprefix(_OVERRIDE).partition("=")
            overrides[key] = value if equals else next(words, "--")
            if not equals and overrides[key].startswith("--"):
                train.error(f"{word} needs a value, as in {word}=VALUE")
        else:
            rest.append(word)
    return parser.parse_args(rest, argparse.Namespace(overrides=overrides))


def _formats(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    if not set(names) <= set(FORMATS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(FORMATS)}, not {text!r}")
    return names


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
        return kind(text)

    return number
