"""The Orbax store. A run keeps its best and latest steps as `<run>/checkpoints/<step>`.

A step holds `about.json` (format version, model, config, progress), `weights` and, while it can
be trained further, `optimizer`. Arrays are unreplicated, so any number of devices can read them.
"""

import ctypes
import json
import logging
import platform
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsal.checkpoints.weights import Weights, check_format, describe, get_weights
from jaxsal.errors import InputError, first_line, require
from jaxsal.io.files import atomic
from jaxsal.models.assembled import Model

_ABOUT = "about.json"


def step_folder(run: Path, step: int) -> Path:
    return run / "checkpoints" / str(step)


def saved_steps(run: Path) -> list[int]:
    return sorted(int(p.name) for p in (run / "checkpoints").glob("*") if p.name.isdecimal())


def find_step(path: Path) -> Path:
    """The step that `path` is, or the best step of the run that it is."""
    require(path.is_dir(), f"no such folder: {path}")
    if (path / _ABOUT).exists():
        return path
    run = path.parent if path.name == "checkpoints" and not saved_steps(path) else path
    steps = saved_steps(run)
    require(steps, f"{path} holds no checkpoint")
    best = read_about(step_folder(run, steps[-1])).get("progress", {}).get("best_step")
    return step_folder(run, steps[-1] if best is None else best)


def read_about(step: Path) -> dict[str, Any]:
    try:
        about = json.loads((step / _ABOUT).read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{step} is not a whole checkpoint: {first_line(error)}") from None
    check_format(about, step)
    return about


def read_arrays(folder: Path) -> Weights:
    """A step's `weights` or `optimizer`, on the default device."""
    import orbax.checkpoint as ocp  # Slow to import, and shipped models do without it.

    where = ocp.ArrayRestoreArgs(restore_type=np.ndarray)
    try:
        with ocp.Checkpointer(ocp.PyTreeCheckpointHandler(restore_concurrent_gb=1)) as reader:
            names = reader.metadata(folder.resolve()).item_metadata.tree
            arrays = reader.restore(folder.resolve(), restore_args=dict.fromkeys(names, where))
    except Exception as error:  # Orbax reports damage with many types, Exception among them.
        raise InputError(f"{folder} is damaged: {first_line(error)[:200]}") from None
    # One at a time, so that the weights are never in memory twice.
    placed = {name: jax.device_put(arrays.pop(name)).block_until_ready() for name in list(arrays)}
    # glibc would keep up to half as much again, in the heaps of Orbax's threads.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    return placed


def save_step(
    step: Path, model: Model, about: Mapping[str, Any], optimizer: Weights | None = None
) -> None:
    """Write a step whole or not at all."""
    import orbax.checkpoint as ocp

    logging.getLogger("absl").setLevel(logging.ERROR)
    with atomic(step.resolve()) as scratch, ocp.PyTreeCheckpointer() as writer:
        scratch.mkdir()
        for name, arrays in (("weights", get_weights(model)), ("optimizer", optimizer)):
            if arrays:
                writer.save(scratch / name, jax.device_get(arrays))
        (scratch / _ABOUT).write_text(json.dumps(describe(model) | dict(about), indent=1), "utf-8")


def keep_only(run: Path, *steps: int | None) -> None:
    for step in set(saved_steps(run)) - set(steps):
        shutil.rmtree(step_folder(run, step))
