"""A run's folder: what is in it, and whether it may be continued."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np

from jaxsal.checkpoints import store
from jaxsal.errors import InputError, require
from jaxsal.io.files import digest
from jaxsal.io.outputs import sweep
from jaxsal.nn.weights import Weights, set_weights
from jaxsal.training.config import parse_run
from jaxsal.training.parallel import State, Stepper
from jaxsal.training.task import Run, Task
from jaxsal.usercode import source_of


@dataclass
class Progress:
    step: int = 0
    best_step: int | None = None
    best_loss: float | None = None
    epochs_since_best: int = 0
    finished: bool = False


class Workdir:
    """Opening one refuses a folder that belongs to another config, or to another `task`."""

    def __init__(self, path: Path, run: Run, task: Task | None = None):
        self.path, self.run = path, run
        self._sources = _sources(run, task) if task else {}
        steps = store.saved_steps(path)
        self._latest = store.step_folder(path, steps[-1]) if steps else None
        self._about = store.read_about(self._latest) if self._latest else {}
        if self._latest:
            require("config" in self._about, f"{path} holds another model; choose a new --workdir")
            saved, wanted = (
                dict(_flat(dataclasses.asdict(r))) for r in (parse_run(self._about["config"]), run)
            )
            for key in sorted(saved.keys() | wanted.keys(), key=lambda key: (key != "task", key)):
                require(
                    saved.get(key) == wanted.get(key),
                    f"{path} holds a run with another config ({key} is {saved.get(key)!r} there "
                    f"and {wanted.get(key)!r} here); choose a new --workdir",
                )
        if self._latest and task:
            self._require_same_sources()
        self.progress = Progress(**self._about.get("progress", {}))

    def restore(self, stepper: Stepper) -> State:
        """The latest state, or the first."""
        if not self._latest:
            if stepper.task.initialise:
                stepper.task.initialise()
            return stepper.initial_state()
        set_weights(stepper.task.model, store.read_arrays(self._latest / "weights"))
        state = stepper.initial_state()
        saved = store.read_arrays(self._latest / "optimizer")
        leaves = [saved[name] for name in _named_leaves(state.optimizer)]
        optimizer = jax.tree.unflatten(jax.tree.structure(state.optimizer), leaves)
        return state._replace(optimizer=stepper.place(optimizer))

    def save(self, stepper: Stepper, state: State) -> None:
        """Add a checkpoint, and only then drop those that are neither best nor latest."""
        task, progress = stepper.task, self.progress
        set_weights(task.model, stepper.weights(state))
        about = {
            "config": dataclasses.asdict(self.run),
            **self._sources,
            "progress": dataclasses.asdict(progress),
        }
        step = store.step_folder(self.path, progress.step)
        store.save_step(step, task.model, about, _named_leaves(state.optimizer))
        store.keep_only(self.path, progress.step, progress.best_step)

    def _require_same_sources(self) -> None:
        now = self._sources
        then = now | self._about  # Earlier releases recorded only the fingerprint.
        since = f"changed since the run in {self.path} began; choose a new --workdir"
        is_same = then["fingerprint"] == now["fingerprint"]
        require(is_same, f"the data or the starting weights have {since}")
        # Another device may round differently.
        slack = 2e-3 * max(now["probe"], default=0)
        is_same = then["code"] == now["code"] and np.allclose(then["probe"], now["probe"], 0, slack)
        require(is_same, f"the base or the loss function has {since}")


def _sources(run: Run, task: Task) -> dict[str, Any]:
    """All that a run depends on besides its config."""
    loss = source_of(run.own_loss) if ":" in run.train.loss else ""
    return {
        "fingerprint": task.checksum or task.splits.checksum,
        "code": digest(task.code, loss),
        "probe": list(map(float, task.probe)),
    }


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Keep a second process from training in the same folder."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"another process is training in {path}") from None
    with lock:
        sweep(path / "checkpoints")
        yield


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _named_leaves(tree: Any) -> Weights:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in leaves}
