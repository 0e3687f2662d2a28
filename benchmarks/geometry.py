"""ERP to cube and back, beside py360convert with OpenCV."""

import cv2  # noqa: F401  Without it py360convert falls back to SciPy, which is far slower.
import jax.numpy as jnp
import numpy as np
import py360convert

from benchmarks.timing import print_machine, race
from jaxsal import sphere


def compare(height: int, size: int, dtype: str) -> None:
    erp = np.random.default_rng(0).integers(0, 256, (height, 2 * height, 3)).astype(dtype)
    erp_here, shape = jnp.asarray(erp), (2 * size, 4 * size)
    cube_here = sphere.erp_to_cube(erp_here, size)
    cube = np.array(cube_here)
    there = {
        "py360convert": lambda: py360convert.e2c(erp, size, cube_format="list"),
        "jaxsal": lambda: sphere.erp_to_cube(erp_here, size, antialias=False),
        "jaxsal, from NumPy": lambda: sphere.erp_to_cube(erp, size, antialias=False),
        "jaxsal, antialiased": lambda: sphere.erp_to_cube(erp_here, size),
    }
    back = {
        "py360convert": lambda: py360convert.c2e(list(cube), *shape, cube_format="list"),
        "jaxsal": lambda: sphere.cube_to_erp(cube_here, shape),
        "jaxsal, from NumPy": lambda: sphere.cube_to_erp(cube, shape),
    }
    race(f"{2 * height}×{height} {dtype} to {size}-px faces", there, rounds=5, repeats=9)
    race(f"{size}-px {dtype} faces to {shape[1]}×{shape[0]}", back, rounds=5, repeats=9)


if __name__ == "__main__":
    print_machine("py360convert", "opencv-python-headless")
    for case in (
        (2048, 512, "uint8"),
        (2048, 512, "float32"),
        (500, 200, "uint8"),
        (3840, 1000, "uint8"),
    ):
        compare(*case)
