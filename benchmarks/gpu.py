"""A GPU's checks, and timings beside PyTorch, with no network: `python -m benchmarks.gpu`."""

import os
import subprocess
import sys
import time

from benchmarks.timing import run_benchmarks

if __name__ == "__main__":
    start = time.monotonic()
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "HF_HUB_OFFLINE": "1"}
    if subprocess.call([sys.executable, "-c", "import jax; exit(jax.default_backend() != 'gpu')"]):
        sys.exit("JAX finds no GPU; install the cuda12 or cuda13 extra")
    workers = f"--numprocesses={min(-(-(os.cpu_count() or 1) // 2), 8)}"
    checks = "pytest", "tests/test_gpu.py", "-m", "slow", "-q", workers, "--dist=worksteal"
    failed = ["the checks"] * bool(subprocess.call([sys.executable, "-m", *checks]))
    failed += run_benchmarks({"networks": [], "fusion": [], "mds": ["inference"], "vgg": []})
    print(f"\nAll of it took {time.monotonic() - start:.0f} s.")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
