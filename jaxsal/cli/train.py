"""`jaxsal train`."""

import shlex
from argparse import Namespace
from contextlib import nullcontext

from jaxsal.training.config import read_config
from jaxsal.training.loop import train
from jaxsal.training.processes import joined


def run(arguments: Namespace) -> int:
    by_hand = arguments.coordinator, arguments.processes, arguments.process
    is_one_of_several = arguments.distributed or any(value is not None for value in by_hand)
    with joined(*by_hand) if is_one_of_several else nullcontext():
        return _train(arguments)


def _train(arguments: Namespace) -> int:
    settings, usual = read_config(arguments.config, arguments.overrides)
    workdir = arguments.workdir or usual
    if not settings.data.root and settings.task != "readout":
        root = "" if settings.task == "merge" else " --config.data.root=DIR"
        print(
            "Training on the built-in synthetic sample. The published recipe is: "
            f"python train.py --config configs/{settings.task}.py:paper{root}",
            flush=True,
        )
    progress = train(settings, workdir, stop_after=arguments.stop_after)
    if not progress.finished:
        print(f"Saved step {progress.step} in {workdir}; the same command continues from there.")
        return 0 if arguments.stop_after else 130
    print(f"Finished. The best step is {progress.best_step}; to score it:")
    print(f"python eval.py --ckpt {shlex.quote(str(workdir))}")
    return 0
