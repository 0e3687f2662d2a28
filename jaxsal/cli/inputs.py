"""What the commands that turn files into other files share: finding, naming and mapping them."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from jaxsal.cli import report
from jaxsal.errors import InputError, require
from jaxsal.inference.api import predict_framed
from jaxsal.inference.framing import SPHERE_WIDTH, Framing, choose_framing, frame_shape
from jaxsal.inference.named import DEFAULT_MODEL, get_predictor
from jaxsal.inference.video import Moment, moments
from jaxsal.io.files import by_stem, files_in
from jaxsal.io.images import MAP_SUFFIXES, image_shape, read_map
from jaxsal.io.pictures import is_our_map
from jaxsal.io.saved import SavedMaps
from jaxsal.io.video import VIDEO_SUFFIXES, Video
from jaxsal.threads import in_threads

ARRAY_SUFFIXES = (".npy", ".bin")


@dataclass(frozen=True)
class Input:
    """One file, the stem of its outputs, and the folder of maps that `--map` names, if it does."""

    path: Path
    stem: str
    arguments: Namespace
    saved: SavedMaps | None

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES

    @property
    def is_map(self) -> bool:
        return self.path.suffix.lower() in ARRAY_SUFFIXES

    def output(self, suffix: str) -> Path:
        return self.arguments.out / (self.stem + suffix)

    def density(self) -> tuple[np.ndarray, Framing]:
        """From the model, or from the user's own map."""
        arguments, projection = self.arguments, self._projection()
        width = arguments.sphere_width or SPHERE_WIDTH
        if self.is_map:
            values = read_map(self.path)
            framing = frame_shape(values.shape, projection, width, name=self.path)
            return _own_density(values, framing, self.path), framing
        framing = choose_framing(self.path, projection, width)
        if arguments.map:
            path = self.saved.of(self.path) if self.saved else arguments.map
            return _own_density(read_map(path, [image_shape(self.path)]), framing, path), framing
        options = {"target": arguments.target, "base": arguments.base}
        return predict_framed(self.path, framing, self._model, **options), framing

    def video(self) -> tuple[Video, Framing, Iterator[Moment]]:
        arguments = self.arguments
        require(not arguments.map, f"{self.path} is a video, and --map is for images")
        video = Video(self.path)
        framing = frame_shape(video.shape, self._projection(), SPHERE_WIDTH, name=self.path)
        predictor = get_predictor(
            self._model, framing.projection, target=arguments.target, base=arguments.base
        )
        stream = moments(
            video, predictor, framing, rate=arguments.rate, smoothing=arguments.smoothing
        )
        frames = video.duration and round(video.duration * video.rate)
        return (
            video,
            framing,
            iter(tqdm(stream, self.stem, frames, False, disable=None, unit="frame")),
        )

    @property
    def _model(self) -> str:
        return self.arguments.model or DEFAULT_MODEL

    def _projection(self) -> Any:
        asked = self.arguments.projection
        if asked != "auto" or self.is_map or self.arguments.map:
            return asked
        return (
            "sphere"
            if get_predictor(self._model, base=self.arguments.base).projection == "sphere"
            else asked
        )


def for_each(
    arguments: Namespace,
    suffixes: Collection[str],
    outputs: Callable[[Input], Iterable[str]],
    work: Callable[[Input], str],
) -> int:
    """Do `work` on each input, and return the exit status. A bad one does not stop the rest.

    `outputs` gives the suffixes of all that `work` may write, to be checked before anything is.
    """
    paths = input_files(arguments.inputs, suffixes)
    saved = SavedMaps(arguments.map) if arguments.map and arguments.map.is_dir() else None
    inputs = [
        Input(path, stem, arguments, saved) for path, stem in zip(paths, _stems(paths), strict=True)
    ]
    maps = input_files([arguments.map], MAP_SUFFIXES) if arguments.map else []
    require(
        len(paths) == 1 or saved or not arguments.map, "for several inputs, --map must be a folder"
    )
    protected = set(map(_identity, paths + maps))
    for path in (each.output(suffix) for each in inputs for suffix in outputs(each)):
        if path.exists():
            require(_identity(path) not in protected, f"{path} is an input; choose another --out")
            require(
                path.suffix != ".png" or is_our_map(path),
                f"{path} is not an earlier map of jaxsal's; move it or choose another --out",
            )
    if not (arguments.map or all(each.is_map for each in inputs)):
        get_predictor(arguments.model or DEFAULT_MODEL, base=arguments.base)

    def attempt(each: Input) -> str | InputError:
        try:
            return work(each)
        except InputError as error:
            return error if str(each.path) in str(error) else InputError(f"{each.path}: {error}")

    # A video keeps every core busy by itself.
    results = (map if any(each.is_video for each in inputs) else in_threads)(attempt, inputs)
    failed = False
    for result in tqdm(results, total=len(inputs), leave=False, disable=None, unit="file"):
        failed |= isinstance(result, InputError)
        with tqdm.external_write_mode():
            report(result) if isinstance(result, InputError) else print(result)
    return int(failed)


def outcome(each: Input, framing: Framing, suffixes: Iterable[str]) -> str:
    written = " ".join(str(each.output(suffix)) for suffix in suffixes)
    return f"{each.path}: {framing.projection} ({framing.reason}) -> {written}"


def input_files(inputs: Sequence[Path], suffixes: Collection[str]) -> list[Path]:
    """The files named, and those with these suffixes in the folders named; each once."""
    files: dict[Path, Path] = {}
    for path in inputs:
        require(path.exists(), f"no such file or folder: {path}")
        found = files_in(path, suffixes) if path.is_dir() else [path]
        require(found, f"{path} holds no images")
        files |= {file.absolute(): file for file in found}
    return list(files.values())


def _stems(paths: Sequence[Path]) -> list[str]:
    """Files that share a stem get their suffix added to it, or failing that their folder's name."""
    stems = [path.stem for path in paths]
    for rename in (
        lambda p: f"{p.stem}-{p.suffix[1:]}",
        lambda p: f"{p.absolute().parent.name}-{p.stem}-{p.suffix[1:]}",
    ):
        uses = Counter(stem.lower() for stem in stems)
        stems = [rename(p) if uses[s.lower()] > 1 else s for p, s in zip(paths, stems, strict=True)]
    names = dict(zip(paths, stems, strict=True))
    by_stem(list(paths), lambda path: names[path].lower())
    return stems


def _own_density(values: np.ndarray, framing: Framing, path: Path) -> np.ndarray:
    require(
        values.max() > 0 and values.min() >= -1e-6 * values.max(),
        f"{path} is empty or holds negative values",
    )
    return framing.density(values.clip(0))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
