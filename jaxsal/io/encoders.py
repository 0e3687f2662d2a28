"""QP offsets in the forms that encoders read, and settings under which they heed them."""

from pathlib import Path

import numpy as np

from jaxsal.errors import require

# The pixels to a side that share one offset.
KVAZAAR_BLOCK, ADDROI_BLOCK = 64, 16
# ffmpeg's offsets are fractions of the range of QP, which is this in 8-bit x264 and x265.
_QP_RANGE = 51


def encoder_options(
    codec: str, preset: str, crf: float | None, kbps: float | None
) -> dict[str, str]:
    """For x264 or x265, whose own default CRF holds if neither that nor a bitrate is given."""
    require(preset != "ultrafast", "under ultrafast the encoders ignore offsets; use superfast")
    require(
        codec != "hevc" or preset != "superfast",
        "under superfast x265 ignores offsets; use veryfast",
    )
    require(crf is None or crf >= 1, "a CRF below 1 is lossless, where offsets do nothing")
    options = {"preset": preset} | ({"x265-params": "log-level=none"} if codec == "hevc" else {})
    if kbps:
        return options | {"b": str(round(1000 * kbps))}
    return options | ({"crf": f"{crf:g}"} if crf else {})


def write_kvazaar_roi(path: Path, offsets: np.ndarray) -> None:
    """For `kvazaar --roi FILE`: the grid's width and height, then its offsets row by row."""
    rows = [offsets.shape[::-1], *offsets]
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows), "utf-8")


def write_addroi(path: Path, offsets: np.ndarray, span: tuple[float, float] | None = None) -> None:
    """For `ffmpeg -filter_script:v FILE`, at any frame size.

    `span` is the frame's height and width in cells, if the last ones overhang it. Where a
    macroblock lies in two regions, the first listed decides; so the best quality is first.
    """
    rows, columns = span or offsets.shape
    filters = [
        f"addroi=x=iw*{column}/{columns}:y=ih*{row}/{rows}:w=iw/{columns}:h=ih/{rows}"
        f":qoffset={offset}/{_QP_RANGE}"
        for (row, column), offset in sorted(np.ndenumerate(offsets), key=lambda tile: tile[1])
    ]
    path.write_text(",\n".join(filters) + "\n", "utf-8")
