"""Reading other people's maps, and telling what their values and their geometry are."""

import filecmp
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxsal.errors import InputError, first_line, require
from jaxsal.io.description import Description, upright
from jaxsal.io.files import by_stem, files_in, plain_name
from jaxsal.io.images import IMAGE_SUFFIXES, Picture, load, reading
from jaxsal.io.outputs import Outputs
from jaxsal.io.pictures import is_our_map
from jaxsal.io.resizing import Shape, has_aspect
from jaxsal.sphere.area import row_areas

ARRAY_SUFFIXES = (".npy", ".bin", ".mat")
MAP_SUFFIXES = (*ARRAY_SUFFIXES, *IMAGE_SUFFIXES)
_SIZE_IN_NAME = re.compile(r"_(\d+)x(\d+)(_32b)?$", re.IGNORECASE)


class MapFolder:
    """Maps that are named after their images, maybe with an ending such as "_pred"."""

    def __init__(self, folder: Path):
        self.folder, self._paths = folder, dict[str, list[Path]]()
        for path in (listed := files_in(folder, MAP_SUFFIXES)):
            # An image's own name may end in a size too.
            whole = plain_name(path.stem)
            for stem in {map_stem(path), whole, whole.removesuffix("_32b")}:
                self._paths.setdefault(stem, []).append(path)
        self._endings = _common_endings(map(map_stem, listed))

    def of(self, image: Path) -> Path:
        stem = plain_name(image.stem)
        paths = self._paths.get(stem, [])
        if all(filecmp.cmp(path, image, shallow=False) for path in paths):
            ended = (path for end in self._endings for path in self._paths.get(stem + end, []))
            paths = [path for path in ended if not _is_of_another(path, image)] or paths
        require(paths, f"{self.folder} has no prediction for {image.name}")
        if any(path.suffix.lower() == ".npy" for path in paths):
            # `jaxsal predict` writes one map both ways, and maybe beside its image.
            paths = [path for path in paths if not (is_our_map(path) or path.samefile(image))]
        require(len(paths) == 1, f"{' and '.join(map(str, paths))} share a name; remove one")
        return paths[0]


def maps_by_image(folder: Path, stems: Collection[str]) -> dict[str, Path]:
    """A data set's maps, under their images' plain stems where they have such."""
    paths = files_in(folder, MAP_SUFFIXES)
    endings = ["", *_common_endings(map(map_stem, paths))]

    def stem(path: Path) -> str:
        cut = (map_stem(path).removesuffix(ending) for ending in endings)
        return next((name for name in cut if name in stems), map_stem(path))

    return by_stem(paths, stem)


def _is_of_another(path: Path, image: Path) -> bool:
    other = image.with_stem(path.stem)
    return other.exists() and not other.samefile(path)


def _common_endings(stems: Iterable[str]) -> list[str]:
    """Those of a third of the names, since a folder may hold the images and their truth too."""
    names = set(stems)
    # A number is more likely to tell images apart than to mark their maps.
    endings = Counter(n[m.start() :] for n in names for m in re.finditer(r"[-_. ](?=\D)", n))
    return [ending for ending, count in endings.items() if 3 * count >= len(names)]


def read_mat(path: Path, *names: str) -> dict[str, Any]:
    """A MATLAB file's variables: these, or else all of them."""
    from scipy.io import loadmat

    try:
        content = loadmat(path, variable_names=names or None, spmatrix=False)
    except NotImplementedError:
        raise InputError(f"{path} is in MATLAB's format 7.3; save it with '-v7'") from None
    except Exception as error:  # A damaged file can raise anything.
        raise InputError(f"cannot read {path}: {first_line(error)}") from None
    require(set(names) <= content.keys(), f"{path} does not hold {' and '.join(names)}")
    return content


def map_stem(path: Path) -> str:
    """The name that pairs a map with its image, without the size that a .bin may have in it."""
    is_bin = path.suffix.lower() == ".bin"
    return plain_name(_SIZE_IN_NAME.sub("", path.stem) if is_bin else path.stem)


def map_shape(path: Path) -> Shape | None:
    """From a map's header or, for a .bin, from its name."""
    if path.suffix.lower() == ".bin":
        size = _SIZE_IN_NAME.search(path.stem)
        return (int(size[2]), int(size[1])) if size else None
    if path.suffix.lower() == ".mat":
        return read_map(path).shape
    is_array = path.suffix.lower() == ".npy"
    return np.load(path, "r").shape[:2] if is_array else Picture(path).tagged.shape


def read_map(path: Path, bin_shapes: Sequence[Shape] = ()) -> np.ndarray:
    """A grey image, a two-dimensional .npy, a .mat or a .bin, as float32 at its own scale.

    A .bin is bare little-endian float32, in the shape that its name gives or one of `bin_shapes`.
    """
    if path.suffix.lower() == ".bin":
        values = _read_bin(path, [named] if (named := map_shape(path)) else bin_shapes)
    elif path.suffix.lower() == ".mat":
        values = _only_matrix(path).astype(np.float32)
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
    columns: Any = values.T  # Untyped, since mypy is slow over NumPy's overloads here.
    seam, beside = np.abs(columns[[-1, 1]] - columns[0]).sum(1)
    poles = values[[0, -1]]
    is_closed = seam <= 3 * beside + 1e-6 * values.max() * len(values)
    if is_closed and (np.ptp(poles, axis=1) <= 0.2 * poles.mean(1) + 1e-6 * values.max()).all():
        return replace(found, layout="sphere", reason="closed at the seam and the poles")
    return found


def _only_matrix(path: Path) -> np.ndarray:
    matrices = {
        name: value.toarray() if hasattr(value, "toarray") else value
        for name, value in read_mat(path).items()
        if np.ndim(value) >= 2 and min(value.shape[:2]) > 1 and value.dtype.kind in "biuf"
    }
    held = ", ".join(matrices) or "none"
    require(len(matrices) == 1, f"{path} must hold one matrix, the map; it holds {held}")
    return next(iter(matrices.values()))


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
