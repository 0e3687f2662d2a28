from pathlib import Path

import imageio.v3 as iio
import jax
import numpy as np

from jaxsal.data.synthetic import render
from jaxsal.io.images import read_image
from jaxsal.io.pictures import write_map

CONFIGS = Path(__file__).parents[1] / "configs"
RELEASED = Path(__file__).parent / "released"
PICTURES = CONFIGS.parent / "docs/images"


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


def photo(shape=(240, 320)):
    return read_image(PICTURES / "photo.jpg", shape)


def panorama(shape=(256, 512)):
    return read_image(PICTURES / "panorama.jpg", shape)


def redness(image):
    """A model whose right map is plain to see."""
    return (image[..., 0] - image[..., 1]).clip(0) ** 2


def directions(shape):
    """Each pixel's unit vector in an equirectangular image, from the definition."""
    down, around = (
        np.pi * (np.indices(shape) + 0.5) / shape[0] * [[[1]], [[2 * shape[0] / shape[1]]]]
    )
    return np.dstack([-np.sin(down) * np.sin(around), np.cos(down), -np.sin(down) * np.cos(around)])


def spot(longitude, latitude, shape=(180, 360), sigma=5):
    """A Gaussian on the sphere, with a peak of 1."""
    lon, lat = np.radians([longitude, latitude])
    centre = np.cos(lat) * np.sin(lon), np.sin(lat), np.cos(lat) * np.cos(lon)
    return np.exp((directions(shape) @ centre - 1) / np.radians(sigma) ** 2).astype(np.float32)


def painted(values, grey=128):
    """Red on grey."""
    return (grey + values[..., None] * [255 - grey, -grey, -grey]).astype(np.uint8)


def peak(density):
    """The longitude and latitude of a sphere map's maximum."""
    row, column = np.add(np.unravel_index(density.argmax(), density.shape), 0.5) / density.shape
    return 360 * column - 180, 90 - 180 * row
