"""Salient360! 2017 and 2018: panoramas with maps of head direction, or of head and eye."""

import re
from abc import abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import ClassVar

import numpy as np

from jaxsal.choices import Target
from jaxsal.data.example import Example, onto_panorama, within
from jaxsal.data.published.reader import Reader, held_out, register_reader
from jaxsal.errors import InputError, first_line, require
from jaxsal.io.files import files_in, find, find_path
from jaxsal.io.images import IMAGE_SUFFIXES, Picture
from jaxsal.io.resizing import Shape

_HEAD_TRAINING = {*range(2, 8), *range(10, 16), 17, *range(21, 26), 27, 28}
_SIGMAS = {"head": 3.34, "gaze": 2.0}


class _Salient360(Reader):
    _IMAGES: ClassVar[str]
    _MAPS: ClassVar[dict[Target, tuple[str, ...]]]
    target: Target

    def __init__(self, root: Path, target: str = "auto"):
        super().__init__(root)
        self._maps = {kind: self._numbered((".bin",), *path) for kind, path in self._MAPS.items()}
        self.target = (
            "head" if target == "head" or (target == "auto" and self._maps["head"]) else "gaze"
        )
        require(
            self._maps[self.target],
            f"{root} has no {self.target} maps in {'/'.join(self._MAPS[self.target])}",
        )
        self._images = self._numbered(IMAGE_SUFFIXES, self._IMAGES)
        for number, path in self._maps[self.target].items():
            require(number in self._images, f"the map {path} has no image")

    def images(self, split: str) -> list[Path]:
        numbers = sorted(
            n for n in self._maps[self.target] if self._is_test(n) == (split == "test")
        )
        images = [self._images[number] for number in numbers]
        return images if split == "test" else held_out(images, split, 10)

    def example(self, image: Path) -> Example:
        number, shape = _number(image), Picture(image).tagged.shape
        paths = [(np.empty((0, 2)), np.empty(0, int)), *self._scanpaths(number, shape)]
        points, observers = map(np.concatenate, zip(*paths, strict=True))
        found = within(onto_panorama(points[:, 0], points[:, 1], shape), shape, observers)
        saved = self._maps[self.target][number]
        return Example(
            image.stem, "sphere", image, shape, saved, sigma=_SIGMAS[self.target], **found
        )

    def _numbered(self, suffixes: Collection[str], *names: str) -> dict[int, Path]:
        folder, found = self._folder(*names), dict[int, Path]()
        for path in files_in(folder, suffixes) if folder else ():
            if re.search(r"\d", path.stem):
                other = found.setdefault(_number(path), path)
                require(other == path, f"{other} and {path} have the same number")
        return found

    def _folder(self, *names: str) -> Path | None:
        return find_path(self.root, *names)

    def _is_test(self, number: int) -> bool:
        return False

    @abstractmethod
    def _scanpaths(self, number: int, shape: Shape) -> list[tuple[np.ndarray, np.ndarray]]:
        """Points in pixels and their observers, from each file that has some."""


@register_reader
class Salient360of2017(_Salient360):
    name = "salient360_2017"
    citation = "Rai et al., A Dataset of Head and Eye Movements for 360 Degree Images (2017)"
    _IMAGES = "Images"
    _MAPS: ClassVar = {"head": ("HeadSalMaps",), "gaze": ("HeadEyeSalMaps",)}

    @staticmethod
    def recognises(root: Path) -> bool:
        return bool(find(root, "headsalmaps") or find(root, "headeyesalmaps"))

    def _is_test(self, number: int) -> bool:
        return number in self._maps["head"] and number not in _HEAD_TRAINING

    def _scanpaths(self, number: int, shape: Shape) -> list[tuple[np.ndarray, np.ndarray]]:
        """They are the eyes', and so no truth for the head."""
        path = self._numbered((".txt",), "Scanpaths").get(number)
        if not path or self.target == "head":
            return []
        points, observers = _read_scanpath(path, (2, 3))
        return [(points - 0.5, observers)]


@register_reader
class Salient360of2018(_Salient360):
    name = "salient360_2018"
    citation = "David et al., A Dataset of Head and Eye Movements for 360° Videos (2018)"
    _IMAGES = "Stimuli"
    _MAPS: ClassVar = {"head": ("H", "SalMaps"), "gaze": ("HE", "SalMaps")}

    @staticmethod
    def recognises(root: Path) -> bool:
        return bool(_within(root, "Stimuli") and (_within(root, "H") or _within(root, "HE")))

    def _folder(self, *names: str) -> Path | None:
        return _within(self.root, *names, target=getattr(self, "target", "head"))

    def _scanpaths(self, number: int, shape: Shape) -> list[tuple[np.ndarray, np.ndarray]]:
        """Both eyes' files list the same observers, in the same order."""
        eyes = [("HE", "Scanpaths", eye) for eye in "LR"]
        folders = eyes if self.target == "gaze" else [("H", "Scanpaths")]
        paths = filter(None, (self._numbered((".txt",), *folder).get(number) for folder in folders))
        return [
            (points * shape[::-1], whose)
            for points, whose in (_read_scanpath(p, (1, 2)) for p in paths)
        ]


def _within(root: Path, *names: str, target: str = "head") -> Path | None:
    """2018's two archives may each be unpacked into a folder, with its own copy of the images."""
    archives = ["Image_H", "Image_HE"][:: 1 if target == "head" else -1]
    places = [names, *((archive, *names) for archive in archives)]
    return next(filter(None, (find_path(root, *place) for place in places)), None)


def _number(path: Path) -> int:
    return int(re.findall(r"\d+", path.stem)[0])


def _read_scanpath(path: Path, columns: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """(x, y), and the observer, who changes wherever the first column starts again."""
    try:
        rows = [
            line for line in path.read_text("utf-8-sig").splitlines() if re.match(r"\s*\d", line)
        ]
        table = (
            np.loadtxt(rows, delimiter=",", usecols=(0, *columns), ndmin=2)
            if rows
            else np.empty((0, 3))
        )
    except ValueError as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from None
    return table[:, 1:], np.cumsum(np.diff(table[:, 0], prepend=-1) <= 0)
