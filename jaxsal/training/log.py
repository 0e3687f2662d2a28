"""TensorBoard events, which are written with each checkpoint and never from a thread.

A full disk then fails where it can be reported, and a resumed run repeats no event.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np

from jaxsal.training.processes import is_writer


class Log:
    def __init__(self, folder: Path, first_step: int):
        self.path = folder / f"events.out.tfevents.{int(time.time())}.{first_step}"
        self._events: list[bytes] = []
        self._add(0, file_version="brain.Event:2")

    def add_scalar(self, tag: str, value: float, step: int) -> None:
        self._add(step, summary={"value": [{"tag": tag, "simple_value": value}]})

    def add_image(self, tag: str, grey: np.ndarray, step: int) -> None:
        from tensorboardX.summary import image

        self._add(step, summary=image(tag, grey, dataformats="HW"))

    def flush(self) -> None:
        from tensorboardX.record_writer import masked_crc32c

        self.path.parent.mkdir(exist_ok=True)
        with self.path.open("ab") as file:
            for event in self._events:
                for part in (len(event).to_bytes(8, "little"), event):
                    file.write(part + masked_crc32c(part).to_bytes(4, "little"))
        self._events.clear()

    def _add(self, step: int, **content: Any) -> None:
        from tensorboardX.proto.event_pb2 import Event  # It imports PyTorch, if that is installed.

        if is_writer():
            self._events.append(
                Event(wall_time=time.time(), step=step, **content).SerializeToString()
            )
