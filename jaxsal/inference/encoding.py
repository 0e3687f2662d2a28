"""Encoding a video with more of its bits where people look."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from jaxsal import viewport
from jaxsal.inference.tiles import block_shares, frame_shares
from jaxsal.inference.video import Moment
from jaxsal.io.description import Description
from jaxsal.io.encoders import ADDROI_BLOCK
from jaxsal.io.films import film_writer
from jaxsal.io.resizing import even
from jaxsal.io.spherical import add_spherical_tags
from jaxsal.io.video import Video

_MOST_CELLS = 1200
# Seconds. Later frames are predicted from this one, so a place is worth bits for a while.
_MEMORY = 0.5


def encode_film(
    path: Path,
    video: Video,
    found: Description,
    stream: Iterable[Moment],
    codec: str,
    options: Mapping[str, str],
    *,
    strength: float,
    limit: int,
) -> None:
    """`strength` and `limit` are those of `viewport.qp_offsets`."""
    shape = even(found.shape)
    side = ADDROI_BLOCK * math.ceil(math.sqrt(math.prod(shape) / _MOST_CELLS) / ADDROI_BLOCK)
    span = shape[0] / side, shape[1] / side
    fine = 2 * math.ceil(span[0]), 2 * math.ceil(span[1])
    shares, then = None, 0.0
    with film_writer(path, video, shape, codec=codec, options=options) as film:
        for frame, density, is_sampled, is_cut in stream:
            if is_sampled:
                new = block_shares(frame_shares(density, found, fine), span)
                earlier = new if shares is None else shares
                shares = viewport.smooth(earlier, new, frame.time - then, _MEMORY, is_cut)
                offsets = viewport.qp_offsets(shares, strength=strength, limit=limit)
                film.set_offsets(np.asarray(offsets), side)
                then = frame.time
            if not frame.is_repeat:
                film.add_planes(frame, frame.planes(shape, film.format))
    add_spherical_tags(path, video.tagged)
