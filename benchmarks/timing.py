"""Timing and printing."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import jax

from jaxsal.io.tables import markdown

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
    record(title, {name: statistics.median(values) for name, values in times.items()}, first)


def record(title: str, warm: Mapping[str, float], first: Mapping[str, float] | None = None) -> None:
    """Print timings, and add them to the table of `python -m benchmarks` if that is running."""
    print(title)
    for index, (name, value) in enumerate(warm.items()):
        cells = [
            f"{value:.3g} s" if value >= 1 else f"{1e3 * value:.3g} ms",
            f"{next(iter(warm.values())) / value:.2f}×" if index else "",
            f"{first[name]:.2f} s" if first and name in first else "",
        ]
        print(
            "  {:32}{:>10}{:>8}   first call {}".format(name, *cells).removesuffix(
                "   first call "
            ),
            flush=True,
        )
        if results := os.environ.get("BENCHMARK_RESULTS"):
            with Path(results).open("a") as file:
                print(json.dumps(["" if index else title, name, *cells]), file=file)


def run_benchmarks(inputs: Mapping[str, Sequence[str]]) -> list[str]:
    """Print one table of them all, and return the names of those that failed."""
    with tempfile.NamedTemporaryFile("r") as results:
        environment = os.environ | {"BENCHMARK_RESULTS": results.name}
        # A process each, so that none times another's leftovers.
        commands = {n: [sys.executable, "-m", f"benchmarks.{n}", *inputs[n]] for n in inputs}
        failed = [n for n, words in commands.items() if subprocess.call(words, env=environment)]
        rows = [json.loads(line) for line in results]
    print(markdown([["Work", "Contender", "Warm", "Times faster", "First call"], *rows]))
    return failed


def whole_process(*words: object, folder: str | None = None) -> tuple[float, float]:
    """The seconds and peak gigabytes of one `jaxsal` command."""
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("jaxsal"), *map(str, words)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def print_machine(*packages: str) -> None:
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", *packages))
    print(f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores, {versions}")
