"""`jaxsal tiles`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxsal import viewport
from jaxsal.cli.inputs import Input, for_each, outcome
from jaxsal.inference.framing import Framing
from jaxsal.inference.video import segments
from jaxsal.io.encoders import write_addroi, write_kvazaar_roi
from jaxsal.io.images import IMAGE_SUFFIXES
from jaxsal.io.tables import csv_writer
from jaxsal.io.video import VIDEO_SUFFIXES

_COLUMNS = ("row", "column", "share", "visibility", "kbps", "qp_offset")
_ENCODERS = {".roi.txt": write_kvazaar_roi, ".addroi.txt": write_addroi}


def run(arguments: Namespace) -> int:
    if arguments.floor is None:
        arguments.floor = arguments.bitrate / (4 * arguments.grid[0] * arguments.grid[1])
    # Refused now, if the floors pass the budget.
    viewport.split_budget(np.ones(arguments.grid), arguments.bitrate, arguments.floor)
    return for_each(
        arguments,
        IMAGE_SUFFIXES + VIDEO_SUFFIXES,
        _outputs,
        lambda each: (_video if each.is_video else _image)(each),
    )


def _outputs(each: Input) -> list[str]:
    return [".tiles.csv", *([".segments"] if each.is_video else _ENCODERS)]


def _image(each: Input) -> str:
    density, framing = each.density()
    with csv_writer(each.output(".tiles.csv")) as write:
        write(_COLUMNS)
        for row in _tiles(density, framing, each.arguments, each.output("")):
            write(row)
    return outcome(each, framing, _outputs(each))


def _video(each: Input) -> str:
    video, framing, moments = each.video()
    folder, count = each.output(".segments"), 0
    with csv_writer(each.output(".tiles.csv")) as write:
        write(["segment", "start", "end", *_COLUMNS])
        for number, start, end, density in segments(video, moments, each.arguments.segment):
            for row in _tiles(density, framing, each.arguments, folder / f"{number:05}"):
                write([number, round(start, 4), round(end, 4), *row])
            count += 1
    video.require_whole(f"the {count} segments before that are written")
    # An earlier run with shorter segments left more of them.
    for path in (p for suffix in _ENCODERS for p in folder.glob(f"{'[0-9]' * 5}{suffix}")):
        if int(path.name[:5]) >= count:
            path.unlink()
    return outcome(each, framing, _outputs(each))


def _tiles(
    density: np.ndarray, framing: Framing, arguments: Namespace, stem: Path
) -> Iterator[tuple[float, ...]]:
    """Write the encoders' files, and give the table's rows."""
    grid, on_sphere = arguments.grid, framing.projection == "sphere"
    shares = viewport.tile_shares(density, grid, on_sphere=on_sphere)
    # A flat picture is seen whole.
    seen = (
        viewport.tile_visibility(density, grid, fov=arguments.fov) if on_sphere else np.ones(grid)
    )
    offsets = np.asarray(
        viewport.qp_offsets(shares, strength=arguments.qp_strength, limit=arguments.qp_limit)
    )
    for suffix, write in _ENCODERS.items():
        write(stem.with_name(stem.name + suffix), offsets)
    rates = viewport.split_budget(shares, arguments.bitrate, arguments.floor)
    columns = (*np.indices(grid), shares, seen, rates, offsets)
    return zip(*(np.ravel(column).tolist() for column in columns), strict=True)
