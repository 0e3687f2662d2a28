"""The training loop."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from jaxsal.checkpoints.store import saved_steps
from jaxsal.data.batches import training_batches, validation_batches
from jaxsal.errors import InputError, require
from jaxsal.io.pictures import unit_peak
from jaxsal.settings import Run
from jaxsal.training.fusion import fusion_task
from jaxsal.training.log import Log
from jaxsal.training.mds import mds_task, merge_task
from jaxsal.training.optimizer import make_optimizer, make_schedule
from jaxsal.training.parallel import State, Stepper
from jaxsal.training.processes import gathered, is_writer
from jaxsal.training.readout import readout_task
from jaxsal.training.task import Task
from jaxsal.training.vgg import msi_task, salgan_task
from jaxsal.training.workdir import Progress, Workdir, exclusively

_TASKS: dict[str, Callable[[Any], Task]] = {
    "fusion": fusion_task,
    "mds": mds_task,
    "merge": merge_task,
    "readout": readout_task,
    "msi_net": msi_task,
    "salgan": salgan_task,
}
_SAVE_EVERY_SECONDS = 600
_ASK_EVERY_STEPS = 10
_SAMPLE_MAPS = 4


def train(
    run: Run, path: Path, *, stop_after: int | None = None, devices: Sequence[Any] | None = None
) -> Progress:
    """Train in `path`, from its latest checkpoint if it has one.

    After `stop_after` steps, or on Ctrl-C or SIGTERM, the run is saved and left to be continued.
    """
    if (progress := Workdir(path, run).progress).finished:
        return progress
    task = make_task(run)
    with exclusively(path) if is_writer() else nullcontext(), _stop_requests() as stop:
        loop = _Loop(task, Workdir(path, run), devices)
        loop.run(stop_after, stop)
    gathered(np.array(0))  # No process leaves before the last checkpoint is written.
    return loop.progress


def make_task(run: Run) -> Task:
    return _TASKS[run.task](run)


class _Loop:
    def __init__(self, task: Task, workdir: Workdir, devices: Sequence[Any] | None):
        self.task, self.workdir, self.progress = task, workdir, workdir.progress
        self.settings = settings = workdir.run.train
        self.epoch_steps = math.ceil(len(task.training) / settings.batch_size)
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

    def run(self, stop_after: int | None, stop: threading.Event) -> None:
        progress, settings = self.progress, self.settings
        total, devices = settings.epochs * self.epoch_steps, self.stepper.devices
        steps = range(progress.step, min(total, progress.step + (stop_after or total)))
        verb = "Resuming at" if progress.step else "Starting at"
        print(
            f"{verb} step {progress.step} of {total}, on {len(devices)} × {devices[0].device_kind}."
        )
        batches = training_batches(
            self.task.training, settings.batch_size, settings.seed, steps, self.stepper.places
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
        source, stepper = self.task.validation, self.stepper
        losses = list[np.ndarray]()
        for batch in validation_batches(
            source, stepper.part_size, stepper.places[: stepper.own_size]
        ):
            result = stepper.validate(self.state, batch)
            for index, (loss, *maps) in enumerate(
                zip(*result, strict=True), len(losses) * stepper.part_size
            ):
                if index < min(_SAMPLE_MAPS, len(source)) and np.isfinite(loss):
                    pair = np.hstack([unit_peak(np.asarray(m, np.float32)) for m in maps])
                    self.log.add_image(f"prediction_and_truth/{index}", pair, self.progress.step)
            losses.append(np.asarray(result.loss))
        return float(
            gathered(np.array(losses)).swapaxes(0, 1).ravel()[: len(source)].mean(dtype=float)
        )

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
