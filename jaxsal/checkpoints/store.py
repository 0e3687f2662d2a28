"""The Orbax store. A run keeps its best and latest steps as `<run>/checkpoints/<step>`.

A step holds `about.json` (format version, model, config, progress), `weights` and, while it can
be trained further, `optimizer`. Arrays are unreplicated, so any number of devices can read them.
"""

import ctypes
import json
import platform
import shutil
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsal.checkpoints.description import describe, upgraded
from jaxsal.errors import InputError, first_line, require
from jaxsal.io.outputs import atomic
from jaxsal.nn.model import Model
from jaxsal.nn.weights import Weights, get_weights

_ABOUT = "about.json"
_BLOCK = bytes(2**19)
_REMEDY = "restore that step, or move it away to use an earlier one"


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
    return step_folder(run, best if best in steps else steps[-1])


def read_about(step: Path) -> dict[str, Any]:
    try:
        about = json.loads((step / _ABOUT).read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{step} is not a whole checkpoint ({first_line(error)}); {_REMEDY}"
        ) from None
    return upgraded(about, step)


def read_arrays(folder: Path) -> Weights:
    """A step's `weights` or `optimizer`, on the default device."""
    import orbax.checkpoint as ocp  # Slow to import, and shipped models do without it.

    where = ocp.ArrayRestoreArgs(restore_type=np.ndarray)
    try:
        with _checkpointer() as reader:
            names = reader.metadata(folder.resolve()).item_metadata.tree
            arrays = reader.restore(folder.resolve(), restore_args=dict.fromkeys(names, where))
    except Exception as error:  # Orbax reports damage with many types, Exception among them.
        raise InputError(f"{folder} is damaged ({first_line(error)[:200]}); {_REMEDY}") from None
    expected = read_about(folder.parent).get("checksums", {}).get(folder.name)
    require(
        expected in (None, _checksum(arrays)), f"{folder} is damaged (wrong checksum); {_REMEDY}"
    )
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
    checksums = {}
    with atomic(step.resolve()) as scratch, _checkpointer() as writer:
        scratch.mkdir()
        for name, arrays in (("weights", get_weights(model)), ("optimizer", optimizer)):
            if arrays:
                arrays = jax.device_get(arrays)
                checksums[name] = _checksum(arrays)
                try:
                    _try_room(scratch, sum(array.nbytes for array in arrays.values()))
                    writer.save(scratch / name, arrays)
                except (OSError, ValueError) as error:  # Orbax reports a full disk as the latter.
                    reason = getattr(error, "strerror", None) or first_line(error)[:200]
                    raise InputError(
                        f"cannot write {step}: {reason}; earlier checkpoints are whole"
                    ) from None
        content = describe(model) | dict(about) | {"checksums": checksums}
        (scratch / _ABOUT).write_text(json.dumps(content, indent=1), "utf-8")


def keep_only(run: Path, *steps: int | None) -> None:
    for step in set(saved_steps(run)) - set(steps):
        shutil.rmtree(step_folder(run, step))


def _try_room(folder: Path, size: int) -> None:
    """Fail on a full disk before Orbax does, whose threads would go on writing and complaining."""
    with tempfile.TemporaryFile(dir=folder) as file:
        for _ in range(size // len(_BLOCK) + 2):
            file.write(_BLOCK)


def _checkpointer() -> Any:
    """One that waits for no other process: each reads for itself, and one writes."""
    import orbax.checkpoint as ocp

    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(own, {own}, f"process{own}")
    handler = ocp.PyTreeCheckpointHandler(restore_concurrent_gb=1, multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _checksum(arrays: Weights) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).ravel().view(np.uint8).data, total)
    return total
