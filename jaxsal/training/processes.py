"""Several processes that train as one, under `jax.distributed`. Alone, all of this does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxsal.errors import InputError, first_line, require

_LOOPBACK = ("127.0.0.1:", "localhost:")


@contextmanager
def joined(coordinator: str | None, count: int | None, index: int | None) -> Iterator[None]:
    """Join the others, by these values or else by a job's environment. Only the first prints."""
    by_hand = coordinator, count, index
    require(
        len({value is None for value in by_hand}) == 1,
        "--coordinator, --processes and --process go together",
    )
    require(
        count is None or index is None or index < count,
        "--process counts from 0, up to --processes less one",
    )
    try:
        jax.distributed.initialize(
            *by_hand,
            cluster_detection_method="deactivate" if coordinator else None,
            # Otherwise it would listen on every interface.
            coordinator_bind_address=coordinator
            if (coordinator or "").startswith(_LOOPBACK)
            else None,
        )
    except (ValueError, RuntimeError) as error:
        raise InputError(f"cannot join the other processes: {first_line(error)}") from None
    if is_writer():
        yield
    else:
        with Path(os.devnull).open("w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
            yield


def is_writer() -> bool:
    return jax.process_index() == 0


def gathered(values: np.ndarray) -> np.ndarray:
    """Every process's values, stacked. All must call this together."""
    return multihost_utils.process_allgather(values) if jax.process_count() > 1 else values[None]
