"""Every timing, on the device at hand, as one table: `python -m benchmarks PHOTO PANORAMA`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from jaxsal.io.tables import markdown

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(f"{__doc__} Names of benchmarks may follow, to run only those.")
    photo, panorama, *chosen = sys.argv[1:]
    inputs = {
        "shipped": [photo, panorama],
        "geometry": [],
        "classic": [panorama],
        "fusion": [],
        "mds": [],
        "vgg": [],
        "metrics": [],
        "video": [panorama],
        "commands": [photo, panorama],
    }
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results.jsonl")
        results.touch()
        environment = os.environ | {"BENCHMARK_RESULTS": str(results)}
        for name in chosen or inputs:
            # A process each, so that none times another's leftovers.
            if subprocess.call(
                [sys.executable, "-m", f"benchmarks.{name}", *inputs[name]], env=environment
            ):
                failed.append(name)
        rows = [json.loads(line) for line in results.read_text().splitlines()]
    print(markdown([["Work", "Contender", "Warm", "Times faster", "First call"], *rows]))
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
