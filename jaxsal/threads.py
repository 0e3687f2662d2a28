"""Work on many files at once. Pillow, NumPy and XLA release the interpreter while they compute."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map`, in order, with only a few results held at a time."""
    # One more than the cores, since a thread often waits for XLA.
    items, workers = iter(items), min((os.cpu_count() or 1) + 1, 8)
    yield from map(function, islice(items, 1))  # Alone, so that its functions are compiled once.
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


class Batcher[Item, Result]:
    """Calls of one item each. Those that arrive while `function` is busy go to it in one list."""

    def __init__(self, function: Callable[[list[Item]], list[Result]]):
        self._function, self._turn = function, threading.Lock()
        self._waiting: deque[tuple[Item, Future[Result]]] = deque()

    def __call__(self, item: Item) -> Result:
        self._waiting.append((item, own := Future[Result]()))
        with self._turn:
            if not own.done():
                self._serve([self._waiting.popleft() for _ in range(len(self._waiting))])
        return own.result()

    def _serve(self, calls: list[tuple[Item, Future[Result]]]) -> None:
        try:
            results = self._function([item for item, _ in calls])
            for (_, future), result in zip(calls, results, strict=True):
                future.set_result(result)
        except BaseException as error:  # Each caller raises it, so that none waits for ever.
            for _, future in calls:
                future.set_exception(error)
