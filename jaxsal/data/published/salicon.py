"""SALICON 2017: `images/`, `maps/` and `fixations/`, each with `train/` and `val/`."""

from functools import cache
from pathlib import Path

import numpy as np

from jaxsal.data.example import Example, within
from jaxsal.data.published.reader import Reader, register_reader
from jaxsal.errors import require
from jaxsal.io.files import by_stem, files_in, find, find_path
from jaxsal.io.images import IMAGE_SUFFIXES, Picture
from jaxsal.io.maps import read_mat


@register_reader
class SALICON(Reader):
    name = "salicon"
    citation = "Jiang et al., SALICON: Saliency in Context (2015)"

    def __init__(self, root: Path, target: str = "auto"):
        super().__init__(root)
        self._labels = cache(self._list_labels)

    @staticmethod
    def recognises(root: Path) -> bool:
        folders = (find_path(root, "images", split) for split in ("train", "val"))
        return any(folder and folder.is_dir() for folder in folders)

    def images(self, split: str) -> list[Path]:
        folder = find_path(self.root, "images", split)
        return files_in(folder, IMAGE_SUFFIXES) if folder and split != "test" else []

    def example(self, image: Path) -> Example:
        split = image.parent.name.lower()
        stem = image.stem.lower()
        shape = Picture(image).tagged.shape
        saved, gaze = (self._labels(kind, split).get(stem) for kind in ("maps", "fixations"))
        require(saved or gaze, f"{image} has nothing in maps/{split} or fixations/{split}")
        each = [np.empty((0, 2))]
        if gaze:
            content = read_mat(gaze, "resolution", "gaze")
            resolution, observers = content["resolution"], content["gaze"]
            require("fixations" in (observers.dtype.names or ()), f"{gaze} holds no fixations")
            scale = np.divide(shape, resolution.ravel())[::-1]
            # Pixel (1, 1) is the first, and its centre is our (0.5, 0.5).
            each += [(np.reshape(f, (-1, 2)) - 0.5) * scale for f in observers["fixations"].ravel()]
        whose = np.arange(len(each), dtype=np.int16).repeat([len(points) for points in each])
        points = within(np.concatenate(each).astype(np.float32), shape, whose)
        return Example(image.stem, "flat", image, shape, saved, sigma=19.0, **points)

    def _list_labels(self, kind: str, split: str) -> dict[str, Path]:
        """Both archives unpack to bare split folders, which may have been left in the root."""
        folder = find_path(self.root, kind, split) or find(self.root, split)
        suffixes = IMAGE_SUFFIXES if kind == "maps" else (".mat",)
        return by_stem(files_in(folder, suffixes)) if folder else {}
