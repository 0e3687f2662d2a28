"""The training loop."""

import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from tqdm import tqdm

from jaxsal.checkpoints.store import find_step, read_arrays, saved_steps
from jaxsal.data.batching import epoch_steps, training_batches, validation_batches, validation_order
from jaxsal.data.leaks import fingerprints_of
from jaxsal.errors import InputError, require
from jaxsal.io.fingerprints import united
from jaxsal.io.pictures import unit_peak
from jaxsal.nn.model import Model
from jaxsal.nn.weights import set_weights
from jaxsal.training.config import read_config
from jaxsal.training.log import Log
from jaxsal.training.optimizer import make_optimizer, make_schedule
from jaxsal.training.parallel import State, Stepper
from jaxsal.training.processes import gathered, is_writer
from jaxsal.training.task import Task
from jaxsal.training.workdir import Workdir, exclusively
from jaxsal.trunks import Trunk

_SAVE_EVERY_SECONDS = 600
_ASK_EVERY_STEPS = 10
_SAMPLE_MAPS = 4


def train(
    config: Any,
    *,
    workdir: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    stop_after: int | None = None,
    devices: Sequence[Any] | None = None,
) -> Model:
    """Train a model, or go on from the latest checkpoint in its folder. It prints its progress.

    On Ctrl-C or SIGTERM the run is saved, and `KeyboardInterrupt` is raised.

    Args:
        config: a config file or a packaged config's name, with an optional ":variant"; or a
            `ConfigDict`, as from `training.default_config`.
        workdir: the run's folder; by default one under runs/.
        overrides: settings to change, such as {"data.root": "study"}.
        stop_after: save and return after this many more steps.
        devices: those to train on; by default all of this process's.

    Returns:
        The model at its best step so far, in evaluation mode.
    """
    run, usual = read_config(config, overrides or {})
    path = Path(workdir or usual)
    Workdir(path, run)  # Another config is refused before any data is read.
    if not run.data.root:
        paper = f" The published recipe is: python train.py --config {run.published}"
        print(
            f"Training on the built-in synthetic sample.{paper * bool(run.published)}", flush=True
        )
    task = run.make_task()
    model = task.model
    sources = model, *task.learned_from
    model.training_images = united(task.splits.fingerprints, *(s.training_images for s in sources))
    choosing = fingerprints_of(task.splits.validation)
    model.validation_images = united(choosing, *(s.validation_images for s in sources))
    folder = Workdir(path, run, task)
    if not folder.progress.finished:
        for source in task.prepared:
            source.ready()
        with exclusively(path) if is_writer() else nullcontext(), _stop_requests() as stop:
            loop = _Loop(task, folder := Workdir(path, run, task), devices)
            with closing(loop.log):
                is_interrupted = loop.run(stop_after, stop)
        gathered(np.array(0))  # No process leaves before the last checkpoint is written.
        if not folder.progress.finished:
            print(
                f"Saved step {folder.progress.step} in {path}; "
                "the same command continues from there."
            )
            if is_interrupted:
                raise KeyboardInterrupt
    if folder.progress.finished:
        if not folder.progress.best_step:
            print("No epoch did better than the starting weights, so those are kept.")
        print(f"Finished. The best step is {folder.progress.best_step}; to score it:")
        print(shlex.join(["python", "eval.py", "--ckpt", str(path), *_code_flags(model)]))
    set_weights(model, read_arrays(find_step(path) / "weights"))
    model.eval()
    return model


def _code_flags(model: Model) -> list[str]:
    """The user's files that define the model or its parts, which its checkpoint does not name."""
    kinds = {type(node) for _, node in nnx.iter_graph(model) if isinstance(node, Model | Trunk)}
    modules = (
        sys.modules.get(k.__module__) for k in kinds if not k.__module__.startswith("jaxsal.")
    )
    files = sorted({getattr(module, "__file__", None) or "FILE.py" for module in modules})
    return [word for file in files for word in ("--code", file)]


class _Loop:
    def __init__(self, task: Task, workdir: Workdir, devices: Sequence[Any] | None):
        self.task, self.workdir, self.progress = task, workdir, workdir.progress
        self.settings = settings = workdir.run.train
        self.epoch_steps = epoch_steps(task.prepared[0], settings.batch_size)
        self.schedule = make_schedule(settings, self.epoch_steps)
        optimizer = make_optimizer(settings, self.schedule)
        if task.wrap_optimizer:
            optimizer = task.wrap_optimizer(optimizer, self.epoch_steps)
        self.stepper = Stepper(task, settings, optimizer, devices)
        self.state: State = workdir.restore(self.stepper)
        steps = gathered(np.array(self.progress.step))
        require((steps == steps[0]).all(), f"the processes do not see the same {workdir.path}")
        self.log = Log(workdir.path / "logs", self.progress.step + 1)
        self.unread: list[tuple[int, jax.Array]] = []
        self.losses: list[float] = []
        self.saved_at = time.monotonic()

    def run(self, stop_after: int | None, stop: threading.Event) -> bool:
        """Returns whether a signal ended it."""
        progress, settings = self.progress, self.settings
        total, devices = settings.epochs * self.epoch_steps, self.stepper.devices
        steps = range(progress.step, min(total, progress.step + (stop_after or total)))
        verb = "Resuming at" if progress.step else "Starting at"
        print(
            f"{verb} step {progress.step} of {total}, on {len(devices)} × {devices[0].device_kind}."
        )
        if self.task.keeps_start and progress.best_loss is None:
            progress.best_step, progress.best_loss = progress.step, self._validate()
            print(f"before training: validation loss {progress.best_loss:.4f}")
            self._save()
        batches = training_batches(
            self.task.prepared[0], settings.batch_size, settings.seed, steps, self.stepper.places
        )
        quiet = None if is_writer() else True
        with tqdm(total=total, initial=progress.step, leave=False, disable=quiet) as bar:
            for batch in batches:
                objective = self.task.loss_at and self.task.loss_at(progress.step, self.epoch_steps)
                self.state, loss = self.stepper.step(self.state, batch, progress.step, objective)
                # The previous step's loss is read, so that the device is never left waiting.
                self._read_losses()
                progress.step += 1
                self.unread.append((progress.step, loss))
                bar.set_postfix_str(f"loss {self.losses[-1]:.4f}" if self.losses else "", False)
                bar.update()
                epoch_ends = progress.step % self.epoch_steps == 0
                if epoch_ends:
                    self._end_epoch()
                stopping = progress.finished or self._agreed(stop) or progress.step == steps.stop
                if epoch_ends or stopping or time.monotonic() > self.saved_at + _SAVE_EVERY_SECONDS:
                    self._save()
                if stopping:
                    break
        return not progress.finished and progress.step < steps.stop

    def _agreed(self, stop: threading.Event) -> bool:
        """Processes stop at the same step. Asking makes the devices wait, so it is rare."""
        is_due = jax.process_count() == 1 or self.progress.step % _ASK_EVERY_STEPS == 0
        return is_due and bool(gathered(np.array(stop.is_set())).any())

    def _read_losses(self) -> None:
        while self.unread:
            step, loss = self.unread.pop(0)
            self.losses.append(float(loss))
            self._require_finite(self.losses[-1], "the loss")
            self.log.add_scalar("loss/training", self.losses[-1], step)

    def _end_epoch(self) -> None:
        self._read_losses()
        progress, settings, loss = self.progress, self.settings, self._validate()
        self._require_finite(loss, "the validation loss")
        progress.epochs_since_best += 1
        if progress.best_loss is None or loss < progress.best_loss:
            progress.best_step = progress.step
            progress.best_loss = loss
            progress.epochs_since_best = 0
        epoch = progress.step // self.epoch_steps
        is_stuck = 0 < settings.patience <= progress.epochs_since_best
        progress.finished = is_stuck or epoch == settings.epochs
        self.log.add_scalar("loss/validation", loss, progress.step)
        self.log.add_scalar("learning_rate", float(self.schedule(progress.step - 1)), progress.step)
        tqdm.write(
            f"epoch {epoch}/{settings.epochs}: training loss {np.mean(self.losses):.4f}, "
            f"validation loss {loss:.4f}{'' if progress.epochs_since_best else ' (best)'}"
            + (f"; no better for {settings.patience} epochs, so stopping" if is_stuck else "")
        )
        self.losses.clear()

    def _validate(self) -> float:
        source, stepper = self.task.prepared[1], self.stepper
        losses = list[np.ndarray]()
        order = validation_order(source, stepper.part_size)
        for batch in validation_batches(source, order, stepper.places[: stepper.own_size]):
            result = stepper.validate(self.state, batch)
            for index, (loss, *maps) in enumerate(
                zip(*result, strict=True), len(losses) * stepper.part_size
            ):
                if index < min(_SAMPLE_MAPS, len(source)) and np.isfinite(float(loss)):
                    pair = np.hstack([unit_peak(np.asarray(m, np.float32)) for m in maps])
                    self.log.add_image(f"prediction_and_truth/{index}", pair, self.progress.step)
            losses.append(np.asarray(result.loss))
        _, once = np.unique(order, return_index=True)
        return float(gathered(np.array(losses)).swapaxes(0, 1).ravel()[once].mean(dtype=float))

    def _save(self) -> None:
        self._read_losses()
        for array in jax.tree.leaves(jax.device_get(self.state)):
            self._require_finite(array, "a weight")
        if is_writer():
            self.workdir.save(self.stepper, self.state)
            self.log.flush()
        self.saved_at = time.monotonic()

    def _require_finite(self, values: Any, what: str) -> None:
        if not np.isfinite(values).all():
            steps = saved_steps(self.workdir.path)
            kept = f"the checkpoint of step {steps[-1]} is whole" if steps else "nothing was saved"
            raise InputError(
                f"{what} turned NaN or infinite at step {self.progress.step}; {kept}; "
                "try a lower --config.train.learning_rate"
            )


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Let the first Ctrl-C or SIGTERM ask for a stop; a second one acts at once."""
    stop, previous = threading.Event(), dict[int, Any]()

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        stop.set()
        restore()

    if threading.current_thread() is threading.main_thread():
        previous |= {n: signal.signal(n, request) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        restore()
