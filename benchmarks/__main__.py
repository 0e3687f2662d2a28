"""Every timing, on the device at hand, as one table: `python -m benchmarks PHOTO PANORAMA`."""

import sys

from benchmarks.timing import run_benchmarks

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(f"{__doc__} Names of benchmarks may follow, to run only those.")
    photo, panorama, *chosen = sys.argv[1:]
    inputs = {
        "shipped": [photo, panorama],
        "exported": [photo, panorama],
        "geometry": [],
        "classic": [panorama],
        "fusion": [],
        "mds": [],
        "vgg": [],
        "metrics": [],
        "video": [panorama],
        "commands": [photo, panorama],
    }
    failed = run_benchmarks({name: inputs[name] for name in chosen or inputs})
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
