"""TensorBoard events, which are written with each checkpoint and never from a thread.

A full disk then fails where it can be reported, and a resumed run repeats no event.
"""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from jaxsal.errors import InputError
from jaxsal.training.processes import is_writer


class Log:
    def __init__(self, folder: Path, first_step: int):
        self.path = folder.resolve() / f"events.out.tfevents.{int(time.time())}.{first_step}"
        self._events: list[bytes] = []
        self._writer: Any = None
        self._add(0, file_version="brain.Event:2")

    def add_scalar(self, tag: str, value: float, step: int) -> None:
        self._add(step, summary={"value": [{"tag": tag, "simple_value": value}]})

    def add_image(self, tag: str, grey: np.ndarray, step: int) -> None:
        from tensorboardX.summary import image

        self._add(step, summary=image(tag, grey, dataformats="HW"))

    def flush(self) -> None:
        from tensorboardX.record_writer import RecordWriter

        try:
            self.path.parent.mkdir(exist_ok=True)
            self._writer = self._writer or RecordWriter(str(self.path))
            while self._events:
                self._writer.write(self._events.pop(0))
            self._writer.flush()
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}") from None

    def close(self) -> None:
        with suppress(OSError):  # `flush` has reported it.
            self._writer and self._writer.close()

    def _add(self, step: int, **content: Any) -> None:
        from tensorboardX.proto.event_pb2 import Event  # It imports PyTorch, if that is installed.

        if is_writer():
            self._events.append(
                Event(wall_time=time.time(), step=step, **content).SerializeToString()
            )
