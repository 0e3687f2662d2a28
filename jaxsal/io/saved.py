"""A folder of maps that are named after their images."""

from pathlib import Path

from jaxsal.errors import require
from jaxsal.io.files import files_in
from jaxsal.io.images import MAP_SUFFIXES, map_stem
from jaxsal.io.pictures import is_our_map


class SavedMaps:
    def __init__(self, folder: Path):
        self.folder, self._paths = folder, dict[str, list[Path]]()
        for path in files_in(folder, MAP_SUFFIXES):
            # An image's own name may end in a size too.
            for stem in {map_stem(path), path.stem.lower(), path.stem.lower().removesuffix("_32b")}:
                self._paths.setdefault(stem, []).append(path)

    def of(self, image: Path) -> Path:
        paths = self._paths.get(image.stem.lower(), [])
        require(paths, f"{self.folder} has no prediction for {image.name}")
        if any(path.suffix.lower() == ".npy" for path in paths):
            # `jaxsal predict` writes one map both ways.
            paths = [path for path in paths if not is_our_map(path)]
        require(len(paths) == 1, f"{' and '.join(map(str, paths))} share a name; remove one")
        return paths[0]
