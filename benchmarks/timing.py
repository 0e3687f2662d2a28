"""Timing and printing."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version

import jax

Job = Callable[[], object]


def seconds(job: Job) -> float:
    start = time.perf_counter()
    jax.block_until_ready(job())
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def race(title: str, jobs: Mapping[str, Job], *, rounds: int, repeats: int = 1) -> None:
    """Print each job's first and median time, and how many times faster it is than the first job.

    The jobs take turns, so that a busy spell on the machine slows them all.
    """
    first = {name: seconds(job) for name, job in jobs.items()}
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            times[name] += [seconds(job) for _ in range(repeats)]
    medians = {name: statistics.median(values) for name, values in times.items()}
    print(title)
    for name, median in medians.items():
        ratio = next(iter(medians.values())) / median
        print(f"  {name:32}{1e3 * median:10.2f} ms{ratio:7.2f}×   first call {first[name]:.2f} s")
    sys.stdout.flush()


def print_machine(*packages: str) -> None:
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", *packages))
    print(f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores, {versions}")
