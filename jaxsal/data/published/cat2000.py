"""CAT2000: `trainSet/` with `Stimuli/`, `FIXATIONMAPS/` and `FIXATIONLOCS/`, by category."""

from pathlib import Path

from jaxsal.data.example import Example
from jaxsal.data.published.reader import Reader, held_out, marked_points, register_reader
from jaxsal.errors import require
from jaxsal.io.files import files_in, find, find_path, visible
from jaxsal.io.images import IMAGE_SUFFIXES, Picture
from jaxsal.io.maps import read_mat

_SIGMA = 38.0  # One degree.


@register_reader
class CAT2000(Reader):
    name = "cat2000"
    citation = "Borji and Itti, CAT2000: A Large Scale Fixation Dataset (2015)"

    def __init__(self, root: Path, target: str = "auto"):
        super().__init__(find(root, "trainset") or root)

    @staticmethod
    def recognises(root: Path) -> bool:
        root = find(root, "trainset") or root
        return bool(
            find(root, "stimuli") and (find(root, "fixationmaps") or find(root, "fixationlocs"))
        )

    def images(self, split: str) -> list[Path]:
        folders = visible(find(self.root, "stimuli") or self.root)
        categories = [
            folder for folder in folders if folder.is_dir() and folder.name.lower() != "output"
        ]
        return [
            image for c in categories for image in held_out(files_in(c, IMAGE_SUFFIXES), split, 4)
        ]

    def example(self, image: Path) -> Example:
        category, shape = image.parent.name, Picture(image).tagged.shape
        saved = find_path(self.root, "fixationmaps", category, image.name)
        marks = find_path(self.root, "fixationlocs", category, f"{image.stem}.mat")
        require(saved or marks, f"{image} has nothing in FIXATIONMAPS or FIXATIONLOCS")
        points = marked_points(read_mat(marks, "fixLocs")["fixLocs"] if marks else None, shape)
        return Example(
            f"{category}/{image.stem}", "flat", image, shape, saved, sigma=_SIGMA, **points
        )
