"""Default calls from NumPy arrays, beside py360convert with OpenCV."""

import cv2  # noqa: F401  Without it py360convert falls back to SciPy, which is far slower.
import numpy as np
import py360convert

from benchmarks.timing import print_machine, race
from jaxsal import sphere


def compare(height: int, size: int, dtype: str) -> None:
    rng = np.random.default_rng(0)
    erp, shape = rng.integers(0, 256, (height, 2 * height, 3)).astype(dtype), (2 * size, 4 * size)
    cube = np.array(sphere.erp_to_cube(erp, size))

    def angles() -> dict[str, float]:
        return {"yaw": rng.uniform(-180, 180), "pitch": rng.uniform(-60, 60)}

    for title, (theirs, ours) in {
        "to a cube": (
            lambda: py360convert.e2c(erp, size, cube_format="list"),
            lambda: sphere.erp_to_cube(erp, size),
        ),
        "to a view at a new angle": (
            lambda: py360convert.e2p(erp, 90, *angles().values(), (size, size)),
            lambda: sphere.erp_to_view(erp, (size, size), fov=90, **angles()),
        ),
        "back from the cube": (
            lambda: py360convert.c2e(list(cube), *shape, cube_format="list"),
            lambda: sphere.cube_to_erp(cube, shape),
        ),
    }.items():
        jobs = {"py360convert": theirs, "jaxsal": ours}
        race(f"{2 * height}×{height} {dtype} {title}, {size} px", jobs, rounds=5, repeats=5)


if __name__ == "__main__":
    print_machine("py360convert", "opencv-python-headless")
    for case in (
        (2048, 512, "uint8"),
        (2048, 512, "float32"),
        (1024, 256, "uint8"),
        (500, 200, "uint8"),
        (2688, 480, "uint8"),
        (2048, 360, "uint8"),
        (3840, 1000, "uint8"),
    ):
        compare(*case)
