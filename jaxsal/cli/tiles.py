"""`jaxsal tiles`."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np

from jaxsal import viewport
from jaxsal.cli.inputs import Input, for_each
from jaxsal.inference.tiles import block_shares, frame_shares, frame_visibility
from jaxsal.inference.video import segments
from jaxsal.io.description import Description
from jaxsal.io.encoders import ADDROI_BLOCK, KVAZAAR_BLOCK, write_addroi, write_kvazaar_roi
from jaxsal.io.images import IMAGE_SUFFIXES
from jaxsal.io.outputs import sweep
from jaxsal.io.tables import csv_writer
from jaxsal.io.video import VIDEO_SUFFIXES

_COLUMNS = ("row", "column", "share", "visibility", "kbps", "qp_offset")
_ENCODERS = (".roi.txt", ".addroi.txt")


def tiles(arguments: Namespace) -> int:
    if arguments.floor is None:
        arguments.floor = arguments.bitrate / (4 * arguments.grid[0] * arguments.grid[1])
    # Refused now, if the floors pass the budget.
    viewport.split_budget(np.ones(arguments.grid), arguments.bitrate, arguments.floor)
    return for_each(
        arguments,
        IMAGE_SUFFIXES + VIDEO_SUFFIXES,
        lambda each: [".tiles.csv", *([".segments/"] if each.is_video else _ENCODERS)],
        lambda each: (_video if each.is_video else _image)(each),
    )


def _image(each: Input) -> Description:
    density, found, _ = each.image()
    with each.out.file(f"{each.stem}.tiles.csv") as path, csv_writer(path) as write:
        write(_COLUMNS)
        for row in _tiles(each, density, found, ""):
            write(row)
    return found


def _video(each: Input) -> Description:
    video, found, moments = each.video()
    folder, count = each.out.folder / f"{each.stem}.segments", 0
    sweep(folder)
    with each.out.file(f"{each.stem}.tiles.csv") as path, csv_writer(path) as write:
        write(["segment", "start", "end", *_COLUMNS])
        for number, start, end, density in segments(video, moments, each.arguments.segment):
            for row in _tiles(each, density, found, f".segments/{number:05}"):
                write([number, round(start, 4), round(end, 4), *row])
            count += 1
    # An earlier run with shorter segments left more of them.
    for path in folder.glob("*.txt"):
        if each.out.wrote(path) and int(path.name.split(".")[0]) >= count:
            path.unlink()
    video.require_whole(f"the {count} segments before that are written")
    return found


def _tiles(
    each: Input, density: np.ndarray, found: Description, name: str
) -> Iterator[tuple[float, ...]]:
    """Write the encoders' files, and give the table's rows."""
    arguments, grid = each.arguments, each.arguments.grid
    shares = frame_shares(density, found, grid)
    frame = arguments.frame_size or (None if each.is_map else found.shape)

    def offsets(span: tuple[float, float] | None = None) -> np.ndarray:
        own = block_shares(shares, span) if span else shares
        return np.asarray(
            viewport.qp_offsets(own, strength=arguments.qp_strength, limit=arguments.qp_limit)
        )

    def blocks(side: int) -> tuple[float, float] | None:
        """How many span the frame, if tiles are smaller and the encoder would drop some."""
        span = frame and (frame[0] / side, frame[1] / side)
        return span if span and (grid[0] > span[0] or grid[1] > span[1]) else None

    each.write(f"{name}.roi.txt", write_kvazaar_roi, offsets(blocks(KVAZAAR_BLOCK)))
    each.write(f"{name}.addroi.txt", write_addroi, offsets(span := blocks(ADDROI_BLOCK)), span)
    seen = frame_visibility(density, found, grid, arguments.fov)
    rates = viewport.split_budget(shares, arguments.bitrate, arguments.floor)
    columns = (*np.indices(grid), shares, seen, rates, offsets())
    return zip(*(np.ravel(column).tolist() for column in columns), strict=True)
