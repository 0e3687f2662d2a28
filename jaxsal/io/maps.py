"""Reading other people's maps, and telling what their values and their geometry are."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxsal.errors import require
from jaxsal.io.description import Description, upright
from jaxsal.io.files import files_in, plain_name
from jaxsal.io.images import IMAGE_SUFFIXES, Picture, load, reading
from jaxsal.io.outputs import Outputs
from jaxsal.io.pictures import is_our_map
from jaxsal.io.resizing import Shape, has_aspect
from jaxsal.sphere.area import row_areas

ARRAY_SUFFIXES = (".npy", ".bin")
MAP_SUFFIXES = (*ARRAY_SUFFIXES, *IMAGE_SUFFIXES)
_SIZE_IN_NAME = re.compile(r"_(\d+)x(\d+)(_32b)?$", re.IGNORECASE)


class MapFolder:
    """Maps that are named after their images."""

    def __init__(self, folder: Path):
        self.folder, self._paths = folder, dict[str, list[Path]]()
        for path in files_in(folder, MAP_SUFFIXES):
            # An image's own name may end in a size too.
            whole = plain_name(path.stem)
            for stem in {map_stem(path), whole, whole.removesuffix("_32b")}:
                self._paths.setdefault(stem, []).append(path)

    def of(self, image: Path) -> Path:
        paths = self._paths.get(plain_name(image.stem), [])
        require(paths, f"{self.folder} has no prediction for {image.name}")
        if any(path.suffix.lower() == ".npy" for path in paths):
            # `jaxsal predict` writes one map both ways, and maybe beside its image.
            paths = [path for path in paths if not (is_our_map(path) or path.samefile(image))]
        require(len(paths) == 1, f"{' and '.join(map(str, paths))} share a name; remove one")
        return paths[0]


def map_stem(path: Path) -> str:
    """The name that pairs a map with its image, without the size that a .bin may have in it."""
    is_bin = path.suffix.lower() == ".bin"
    return plain_name(_SIZE_IN_NAME.sub("", path.stem) if is_bin else path.stem)


def map_shape(path: Path) -> Shape | None:
    """From a map's header or, for a .bin, from its name."""
    if path.suffix.lower() == ".bin":
        size = _SIZE_IN_NAME.search(path.stem)
        return (int(size[2]), int(size[1])) if size else None
    is_array = path.suffix.lower() == ".npy"
    return np.load(path, "r").shape[:2] if is_array else Picture(path).tagged.shape


def read_map(path: Path, bin_shapes: Sequence[Shape] = ()) -> np.ndarray:
    """A grey image, a two-dimensional .npy or a .bin, as float32 at its own scale.

    A .bin is bare little-endian float32, in the shape that its name gives or one of `bin_shapes`.
    """
    if path.suffix.lower() == ".bin":
        values = _read_bin(path, [named] if (named := map_shape(path)) else bin_shapes)
    elif path.suffix.lower() == ".npy":
        with reading(path):
            values = np.load(path).astype(np.float32)
        values = values.reshape(values.shape[-2:]) if set(values.shape[:-2]) == {1} else values
    else:
        with (picture := Picture(path)).opened() as image:
            load(image)
            is_grey = image.mode in ("L", "F") or image.mode.startswith("I")
            stored = np.asarray(image if is_grey else image.convert("RGB"), np.float32)
        values = upright(stored, picture.tagged.orientation)
    if values.ndim == 3 and values.shape[-1] in (1, 3):
        require(
            np.ptp(values, axis=-1).max() <= 0.05 * np.abs(values).max(),
            f"{path} is in colour; a map must be grey",
        )
        values = values.mean(axis=-1)
    require(values.ndim == 2 and values.size, f"{path} has shape {list(values.shape)}, not [h, w]")
    # The logarithm of a density may be −∞.
    require((values < np.inf).all(), f"{path} holds NaN or infinite values")
    return values


def tagged_map(path: Path, values: np.ndarray) -> Description:
    """What a map without its image is of, as far as its scale and its edges say."""
    found = Description(values.shape, stereo="mono")
    if not has_aspect(values.shape, 2):
        return replace(found, layout="flat", reason="not 2:1")
    if math.isclose(values.sum(axis=1, dtype=float) @ row_areas(values.shape), 1, rel_tol=1e-3):
        return replace(found, layout="sphere", reason="integrates to 1 over the sphere")
    if math.isclose(values.sum(dtype=float), 1, rel_tol=1e-3) and Outputs(path.parent).wrote(path):
        return replace(found, layout="flat", reason="sums to 1")
    seam, beside = (np.abs(values[:, a] - values[:, b]).sum() for a, b in ((0, -1), (0, 1)))
    poles = values[[0, -1]]
    is_closed = seam <= 3 * beside + 1e-6 * values.max() * len(values)
    if is_closed and (np.ptp(poles, axis=1) <= 0.2 * poles.mean(1) + 1e-6 * values.max()).all():
        return replace(found, layout="sphere", reason="closed at the seam and the poles")
    return found


def _read_bin(path: Path, shapes: Sequence[Shape]) -> np.ndarray:
    size = path.stat().st_size
    fitting = [shape for shape in shapes if 4 * math.prod(shape) == size]
    expected = " or ".join(dict.fromkeys(f"{width}×{height}" for height, width in shapes))
    require(
        fitting,
        f"{path} has {size:,} bytes, which is not {expected or 'a known size'} in float32; "
        "give another size in the name, as in NAME_2048x1024.bin",
    )
    return np.fromfile(path, "<f4").reshape(fitting[0])
