"""What the commands that turn files into other files share: finding, naming and mapping them."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from jaxsal.choices import Projection
from jaxsal.cli import report
from jaxsal.cli.arguments import PRECISIONS
from jaxsal.errors import InputError, first_line, require
from jaxsal.inference.api import SPHERE_WIDTH
from jaxsal.inference.opening import DEFAULT_MODEL, for_video, open_predictor
from jaxsal.inference.predictor import Predictor
from jaxsal.inference.video import Moment, moments, saved_moments
from jaxsal.io import layouts
from jaxsal.io.describing import Asked, Evidence, describe, described
from jaxsal.io.description import Description
from jaxsal.io.files import by_stem, files_in, other_media, plain_name
from jaxsal.io.images import IMAGE_SUFFIXES, Picture
from jaxsal.io.maps import ARRAY_SUFFIXES, MAP_SUFFIXES, MapFolder, read_map, tagged_map
from jaxsal.io.outputs import Outputs, not_ours, sweep
from jaxsal.io.values import linear
from jaxsal.io.video import VIDEO_SUFFIXES, Frame, Video
from jaxsal.nn.density import finished
from jaxsal.threads import in_threads

_NAMED = 5  # Files in a line that speaks of many.


@dataclass(frozen=True)
class Input:
    """One file, the stem of its outputs, and where its map comes from."""

    path: Path
    stem: str
    arguments: Namespace
    out: Outputs
    asked: Asked
    predictor: Callable[[bool], Predictor] | None  # From whether it is for a video.
    saved: MapFolder | None

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES

    @property
    def is_map(self) -> bool:
        return self.path.suffix.lower() in ARRAY_SUFFIXES

    def write(
        self, suffix: str, write: Callable[..., object], *content: object, **more: object
    ) -> None:
        self.out.write(self.stem + suffix, write, *content, **more)

    @contextmanager
    def opened(self, suffix: str, writer: Any, *options: Any, **more: Any) -> Iterator[Any]:
        """`write`, for a writer that is a context manager."""
        with self.out.file(self.stem + suffix) as path, writer(path, *options, **more) as opened:
            yield opened

    def image(self) -> tuple[np.ndarray, Description, Picture | None]:
        """The density, from the model or from the user's own map."""
        arguments, path, picture = self.arguments, self.path, None
        require(not path.is_dir(), f"{path} holds nothing to read")
        if self.is_map:
            values = linear(read_map(path), arguments.map_values, path)
            found = describe(tagged_map(path, values), Evidence(list), self.asked, path)
        else:
            found = described(picture := Picture(path), self.asked)
        shape = found.map_shape(arguments.sphere_width or SPHERE_WIDTH)
        if picture and self.predictor:
            predictor = self.predictor(False)
            shown = predictor.shown(picture.pixels, found, found.eye_shape)
            return predictor.density(shown, found, shape, arguments.target), found, picture
        if picture:
            path = self.saved.of(path) if self.saved else arguments.map
            values = linear(read_map(path, [found.shape]), arguments.map_values, path)
        require(values.any(), f"{path} is empty")
        values = layouts.unpacked_map(values, found, shape)
        return (
            finished(values, shape, found.projection, layouts.covered(found, shape)),
            found,
            picture,
        )

    def video(self) -> tuple[Video, Description, Iterator[Moment]]:
        """Each frame with its density, from the model or from the maps that the user saved."""
        arguments, video = self.arguments, Video(self.path)
        found = described(video, self.asked)
        if self.predictor:
            options = {name: getattr(arguments, name) for name in ("target", "rate", "smoothing")}
            stream = moments(video, found, self.predictor(True), **options)
        else:
            path = self.saved.of(self.path) if self.saved else arguments.map
            stream = saved_moments(video, found, path, arguments.map_values)
        return video, found, _with_progress(stream, video, self.stem)

    def frames_again(self, video: Video) -> Iterator[Frame]:
        """For a second pass, without the repeats of a held frame."""
        return _with_progress(video.distinct_frames(), video, f"{self.stem}, writing")


def _with_progress(items: Iterable[Any], video: Video, name: str) -> Iterator[Any]:
    frames = video.duration and round(video.duration * video.rate)
    return iter(tqdm(items, name, frames, False, disable=None, unit="frame"))


def for_each(
    arguments: Namespace,
    suffixes: Collection[str],
    outputs: Callable[[Input], Iterable[str]],
    work: Callable[[Input], Description],
    expects: Projection | None = None,
) -> int:
    """Do `work` on each input, and return the exit status. A bad one does not stop the rest.

    `outputs` gives the suffixes of all that `work` writes, to be checked before anything is.
    """
    paths, out, predictor = input_files(arguments.inputs, suffixes), Outputs(arguments.out), None
    saved = MapFolder(arguments.map) if arguments.map and arguments.map.is_dir() else None
    maps = files_in(arguments.map, MAP_SUFFIXES) if saved else [*filter(None, [arguments.map])]
    require(len(paths) == 1 or saved or not maps, "for several inputs, --map must be a folder")
    if not arguments.map and any(path.suffix.lower() not in ARRAY_SUFFIXES for path in paths):
        predictor = cache(partial(_predictor, arguments, len(paths) > 1))
        own = predictor(paths[0].suffix.lower() in VIDEO_SUFFIXES).expects
        expects = expects or own
    asked = Asked(arguments.projection, arguments.stereo, expects)
    inputs = [
        Input(path, stem, arguments, out, asked, predictor, saved)
        for path, stem in zip(paths, _stems(paths), strict=True)
    ]
    sweep(arguments.out)
    free = _with_free_outputs(inputs, outputs, set(map(_identity, paths + maps)) - {None})

    def attempt(each: Input) -> str | InputError:
        try:
            found = work(each)
        except Exception as error:  # Whatever it is, it is this file's trouble alone.
            cause = (
                error
                if isinstance(error, InputError)
                else f"{type(error).__name__}: {first_line(error)}"
            )
            return InputError(cause if str(each.path) in str(cause) else f"{each.path}: {cause}")
        written = " ".join(str(out.folder / (each.stem + suffix)) for suffix in outputs(each))
        return f"{each.path}: {found} -> {written}"

    # A video keeps every core busy by itself.
    results = (map if any(each.is_video for each in free) else in_threads)(attempt, free)
    failed = len(free) < len(inputs)
    with out.in_bulk():
        for result in tqdm(results, total=len(free), leave=False, disable=None, unit="file"):
            failed |= isinstance(result, InputError)
            with tqdm.external_write_mode():
                report(result) if isinstance(result, InputError) else print(printable(result))
    return int(failed)


def _predictor(arguments: Namespace, are_many: bool, is_video: bool) -> Predictor:
    model, dtype = arguments.model or DEFAULT_MODEL, PRECISIONS[arguments.precision or "auto"]
    source = for_video(model) if is_video else model
    predictor = open_predictor(source, arguments.base, dtype, arguments.map_values)
    return predictor.for_many() if are_many else predictor


def input_files(inputs: Sequence[Path], suffixes: Collection[str]) -> list[Path]:
    """The files named, and those with these suffixes in the folders named; each once.

    A folder without any stands for itself, and fails alone when its turn comes.
    """
    files: dict[Path, Path] = {}
    for path in inputs:
        found = [path]
        if path.is_dir():
            record, listed = Outputs(path), files_in(path, suffixes)
            ours = {file for file in listed if record.wrote(file)}
            others = other_media(path, suffixes, (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES))
            for what, passed in {
                "that jaxsal wrote": sorted(ours),
                "of a kind that this does not read": others,
            }.items():
                if passed:
                    print(printable(f"{path}: passed over {len(passed)} {what}: {_few(passed)}"))
            found = [file for file in listed if file not in ours] or [path]
        files |= {file.absolute(): file for file in found}
    return list(files.values())


def _with_free_outputs(
    inputs: list[Input], outputs: Callable[[Input], Iterable[str]], protected: Collection[object]
) -> list[Input]:
    """Leave out, in one line, those that would replace an input or anyone else's file."""
    free, taken = [], []
    for each in inputs:
        names = [each.stem + suffix for suffix in outputs(each)]
        paths = {name: each.out.folder / name for name in names if not name.endswith("/")}
        own = [p for n, p in paths.items() if _identity(p) in protected or not each.out.is_free(n)]
        taken += own[:1]
        free += [] if own else [each]
    if taken:
        is_input = _identity(taken[0]) in protected
        first = f"{taken[0]} is an input; choose another --out" if is_input else not_ours(taken[0])
        report(first + f" (so too {len(taken) - 1} more: {_few(taken[1:])})" * (len(taken) > 1))
    return free


def _few(paths: Sequence[Path]) -> str:
    return ", ".join(path.name for path in paths[:_NAMED]) + ", …" * (len(paths) > _NAMED)


def printable(line: str) -> str:
    """A file's name need not be text."""
    return line.encode(errors="replace").decode()


def _stems(paths: Sequence[Path]) -> list[str]:
    """Files that share a stem get their suffix added to it, or failing that their folder's name."""
    stems = [path.stem for path in paths]
    for rename in (
        lambda p: f"{p.stem}-{p.suffix[1:]}",
        lambda p: f"{p.absolute().parent.name}-{p.stem}-{p.suffix[1:]}",
    ):
        uses = Counter(plain_name(stem) for stem in stems)
        stems = [
            rename(p) if uses[plain_name(s)] > 1 else s for p, s in zip(paths, stems, strict=True)
        ]
    names = dict(zip(paths, stems, strict=True))
    by_stem(list(paths), lambda path: plain_name(names[path]))
    return stems


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
