from pathlib import Path

import imageio.v3 as iio
import jax
import numpy as np

from jaxsal.data.synthetic import render
from jaxsal.io.pictures import write_map

CONFIGS = Path(__file__).parents[1] / "configs"


def uniform(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def correlation(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]


def assert_trees_close(actual, expected, **tolerances):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, **tolerances), actual, expected)


def write_scenes(root, projection, **sizes):
    """A small synthetic folder data set with maps."""
    rng = np.random.default_rng(7)
    for split, size in sizes.items():
        (root / split / "images").mkdir(parents=True)
        for index in range(size):
            image, target = render(projection, rng)
            iio.imwrite(root / split / "images" / f"{split}{index}.png", image)
            write_map(root / split / "maps" / f"{split}{index}.png", target)
    return root


def config_flags(changes):
    """Flags for `jaxsal train`; `__` in a key stands for a dot, so that keys can be keywords."""
    return [f"--config.{key.replace('__', '.')}={value}" for key, value in changes.items()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def gpano(**properties):
    """An XMP packet for an equirectangular photo."""
    attributes = "".join(f' GPano:{name}="{value}"' for name, value in properties.items())
    projection = "<GPano:ProjectionType>equirectangular</GPano:ProjectionType>"
    return f"<rdf:Description{attributes}>{projection}</rdf:Description>".encode()
