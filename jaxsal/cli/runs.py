"""The commands that train, score and convert models. Each imports only what it calls."""

from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import jaxsal
from jaxsal.cli.arguments import PRECISIONS
from jaxsal.errors import require
from jaxsal.io.outputs import Outputs, atomic

if TYPE_CHECKING:
    from jaxsal.evaluation import Evaluation


def train(arguments: Namespace) -> None:
    from jaxsal.training.processes import joined

    by_hand = arguments.coordinator, arguments.processes, arguments.process
    is_one_of_several = arguments.distributed or any(value is not None for value in by_hand)
    require(
        not (arguments.folds and (is_one_of_several or arguments.stop_after)),
        "--folds runs in one process, and without --stop-after",
    )
    precision = {"train.precision": arguments.precision} if arguments.precision else {}
    with joined(*by_hand) if is_one_of_several else nullcontext():
        options = {"workdir": arguments.workdir, "overrides": precision | arguments.overrides}
        jaxsal.train(arguments.config, **options, stop_after=arguments.stop_after)
    if arguments.folds:
        evaluation = jaxsal.training.cross_validate(arguments.config, arguments.folds, **options)
        _show(evaluation, None)


def eval(arguments: Namespace) -> None:
    from jaxsal.evaluation.report import FILES

    if arguments.out:
        Outputs(arguments.out).require_free(*FILES)
    if arguments.folds:
        return _show(_fine_tuned(arguments), arguments.out)
    saved = jaxsal.evaluation.Predictions
    names = "split sigma protocol projection stereo target include_training base map_values"
    names += " check_alignment"
    evaluation = jaxsal.evaluate(
        [saved(s) if flag == "predictions" else s for flag, s in arguments.sources or ()],
        arguments.data,
        metrics=[*arguments.metric, *["emd"] * arguments.emd],
        dtype=PRECISIONS[arguments.precision or "auto"],
        **{name: getattr(arguments, name) for name in names.split()},
    )
    return _show(evaluation, arguments.out)


def _fine_tuned(arguments: Namespace) -> "Evaluation":
    sources = arguments.sources or [("model", "lite")]
    is_model = len(sources) == 1 and sources[0][0] != "predictions"
    require(is_model and arguments.data, "--folds takes --data, and one model to fine-tune on it")
    require(not arguments.split, "--folds divides all of the data, and takes no --split")
    names = "sigma", "projection", "stereo", "target", "check_alignment"
    data = {f"data.{n}": value for n in names if (value := getattr(arguments, n)) is not None}
    start = sources[0][1]
    return jaxsal.training.cross_validate(
        f"finetune:{start}",
        arguments.folds,
        workdir=arguments.out
        or Path("runs", f"{Path(start).name}-{arguments.data.resolve().name}"),
        overrides=data
        | {"data.root": arguments.data, "train.precision": arguments.precision or "auto"},
        protocol=arguments.protocol,
        metrics=[*arguments.metric, *["emd"] * arguments.emd],
    )


def _show(evaluation: "Evaluation", out: Path | None) -> None:
    from jaxsal.evaluation.report import FILES

    try:  # Written first, in case nothing reads the output, and shown even if that fails.
        folder = evaluation.write(out)
    finally:
        print(f"{evaluation}\n")
    print(f"Wrote {', '.join(FILES)} in {folder}")


def compare(arguments: Namespace) -> None:
    from jaxsal.models.fusion import comparison

    options = {
        name: getattr(arguments, name) for name in ("config", "overrides", "split", "protocol")
    }
    tables = comparison.compare(arguments.data, arguments.bases, arguments.out, **options)
    print(f"\n{tables}\nWrote comparison.md and comparison.json in {arguments.out}")


def convert(arguments: Namespace) -> None:
    from jaxsal.checkpoints.store import save_step, saved_steps, step_folder
    from jaxsal.nn.family import converters

    kind, known = arguments.kind, converters()
    require(kind in known, f"cannot convert {kind}; there are {', '.join(known)}")
    wanted = known[kind].files
    require(len(arguments.files) == len(wanted), f"{kind} takes {' and '.join(wanted)}")
    require(not saved_steps(arguments.out), f"{arguments.out} holds a checkpoint already")
    for path in arguments.files:
        require(path.is_file(), f"no such file: {path}")
    save_step(step_folder(arguments.out, 0), known[kind].read(*arguments.files), {})
    print(f"Wrote {arguments.out}")


def export(arguments: Namespace) -> None:
    from jaxsal.checkpoints.compact import write_compact
    from jaxsal.inference.predictor import Predictor

    out, projection, target = arguments.out, arguments.projection, arguments.target
    kind = out.suffix.lower()
    require(
        kind in (".safetensors", ".onnx"), f"cannot write {out}: name a .safetensors or .onnx file"
    )
    require(
        kind == ".onnx" or not (projection or target), "--projection and --target are for .onnx"
    )
    require(projection == "sphere" or not target, "--target needs --projection sphere")
    model = jaxsal.checkpoints.load_model(arguments.model, dtype="float32")
    if kind == ".onnx":
        Predictor(model).check(projection or model.projection, target)
        model.write_onnx(out, projection or model.projection, target)
    else:
        write_compact(model, out)
    print(f"Wrote {arguments.out} ({arguments.out.stat().st_size / 1e6:.1f} MB)")


def uhm_bases(arguments: Namespace) -> None:
    import numpy as np

    from jaxsal.cli.inputs import input_files
    from jaxsal.io.images import IMAGE_SUFFIXES
    from jaxsal.models.classic.bases import learn_bases

    with atomic(arguments.out) as scratch, scratch.open("wb") as file:
        first, second = learn_bases(input_files(arguments.inputs, IMAGE_SUFFIXES))
        np.savez(file, first=np.asarray(first, np.float32), second=np.asarray(second, np.float32))
    print(f"Wrote {arguments.out}")
