"""Work on many files at once. Pillow, NumPy and XLA release the interpreter while they compute."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, in order, with only a few results held at a time."""
    items, workers = iter(items), min(os.cpu_count() or 1, 8)
    yield from map(function, islice(items, 1))  # Alone, so that its functions are compiled once.
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
