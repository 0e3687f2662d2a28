"""What `jaxsal encode` saves, beside the same encoder and preset without offsets.

python -m benchmarks.encoding CLIPS SIGMA [FLAG...]

CLIPS is a folder of clips with timed fixations, and SIGMA their blur in pixels. The flags go to
`jaxsal encode`. Savings are Bjøntegaard's means over four CRFs, at equal luma PSNR.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import av
import numpy as np

from benchmarks.streaming import saving
from jaxsal.cli import main
from jaxsal.data.clips import Clip
from jaxsal.data.splits import read_split
from jaxsal.settings import DataSettings

CRFS = (22, 27, 32, 37)


def luma(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with av.open(path) as file:
        frames = [(f.time, f.to_ndarray()[: f.height]) for f in file.decode(video=0)]
    return np.array([time for time, _ in frames]), np.array([plane for _, plane in frames])


def run(*words: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(list(map(str, words))) == 0


def savings(clip: Clip, flags: list[str], out: Path) -> list[float]:
    """At equal PSNR weighted by gaze: the share of bits saved, and the change in plain PSNR."""
    times, source = luma(clip.image)
    moments = [clip.at(time) for time in times]
    scored = [index for index, moment in enumerate(moments) if moment.is_scored]
    gaze = np.array([moments[index].truth() for index in scored])
    gaze /= gaze.sum((1, 2), keepdims=True)
    run("predict", clip.image, "--save", "npy", "--out", out)

    def point(crf: int, *more: object) -> list[float]:
        run("encode", clip.image, "--map", out, "--crf", crf, "--out", out, *flags, *more)
        made = out / f"{clip.image.stem}.mp4"
        errors = np.subtract(luma(made)[1], source, dtype=np.float32) ** 2
        means = (errors[scored] * gaze).sum((1, 2)).mean(), errors.mean()
        return [made.stat().st_size, *(10 * np.log10(255**2 / np.array(means)))]

    ours = np.array([point(crf) for crf in CRFS])
    plain = np.array([point(crf, "--qp-strength", 0) for crf in CRFS])
    saved = saving(*(np.column_stack([x[::-1, 1], np.log(x[::-1, 0])]) for x in (plain, ours)))
    # Plain PSNR, where both are equally good by the weighted measure.
    level = np.linspace(max(ours[-1, 1], plain[-1, 1]), min(ours[0, 1], plain[0, 1]))
    own, other = (np.interp(level, x[::-1, 1], x[::-1, 2]).mean() for x in (ours, plain))
    return [saved, own - other]


if __name__ == "__main__":
    folder, sigma, *flags = sys.argv[1:]
    rows = []
    for clip in read_split(DataSettings(folder, float(sigma)), "all").examples:
        assert isinstance(clip, Clip)
        with tempfile.TemporaryDirectory() as out:
            rows.append(savings(clip, flags, Path(out)))
        print(
            f"{clip.name}: {rows[-1][0]:.1%} smaller, plain PSNR {rows[-1][1]:+.2f} dB", flush=True
        )
    print("Mean: {:.1%} smaller, plain PSNR {:+.2f} dB".format(*np.mean(rows, 0)))
