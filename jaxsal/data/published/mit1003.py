"""MIT1003: `ALLSTIMULI/`, and `ALLFIXATIONMAPS/` with a blurred and a binary JPEG an image."""

from pathlib import Path

from jaxsal.data.example import Example
from jaxsal.data.published.reader import Reader, held_out, marked_points, register_reader
from jaxsal.errors import require
from jaxsal.io.files import by_stem, files_in, find
from jaxsal.io.images import IMAGE_SUFFIXES, Picture
from jaxsal.io.maps import read_map

_SIGMA = 24.0


@register_reader
class MIT1003(Reader):
    name = "mit1003"
    citation = "Judd et al., Learning to Predict Where Humans Look (2009)"

    def __init__(self, root: Path, target: str = "auto"):
        super().__init__(root)
        folder = find(root, "allfixationmaps") or root / "ALLFIXATIONMAPS"
        self._labels = by_stem(files_in(folder, IMAGE_SUFFIXES))

    @staticmethod
    def recognises(root: Path) -> bool:
        return bool(find(root, "allstimuli"))

    def images(self, split: str) -> list[Path]:
        return held_out(
            files_in(find(self.root, "allstimuli") or self.root, IMAGE_SUFFIXES), split, 5
        )

    def example(self, image: Path) -> Example:
        stem, shape = image.stem.lower(), Picture(image).tagged.shape
        saved = self._labels.get(f"{stem}_fixmap")
        marks = self._labels.get(f"{stem}_fixpts") or self._labels.get(f"{stem}fixpts")
        require(saved or marks, f"{image} has nothing in ALLFIXATIONMAPS")
        points = marked_points(read_map(marks) > 127 if marks else None, shape)
        return Example(image.stem, "flat", image, shape, saved, sigma=_SIGMA, **points)
