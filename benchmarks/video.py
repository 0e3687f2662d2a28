"""Whole commands on synthetic video, a turning panorama: `python -m benchmarks.video PANORAMA`.

It needs ffmpeg with x264. `--long` adds ten times the length, to show that memory stays flat.
"""

import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path

from benchmarks.timing import print_machine, record, seconds, whole_process
from jaxsal.io.video import Video

MAPS = "predict", "--save", "npy"
COMMANDS = {
    ("1920:1080", "8M"): [MAPS, ("predict",), ("crop", "--aspect", "9:16"), ("encode",)],
    ("3840:1920", "20M"): [MAPS, ("tiles",), ("views",)],
}


def ffmpeg(*words: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, words)], check=True)


def measure(size: str, bitrate: str, folder: Path) -> None:
    clip, film, long = (folder / f"{name}.mp4" for name in ("clip", "film", "long"))
    turning = f"scale={size},setsar=1,format=yuv420p,loop=119:1,setpts=N/30/TB,"
    turning += "scroll=h=0.001,noise=alls=4:allf=t"
    ffmpeg(
        "-i", sys.argv[1], "-vf", turning, "-r", 30, "-preset", "veryfast", "-b:v", bitrate, clip
    )
    for path, loops in ((film, 4), (long, 49)):
        ffmpeg("-stream_loop", loops, "-i", clip, "-c", "copy", path)
    out = "--out", folder / "out", "--projection", "flat" if size == "1920:1080" else "sphere"
    whole_process(*MAPS, clip, *out)  # To fill the compilation cache.
    times = {"decoding alone": seconds(lambda: deque(Video(film).frames(), 0))}
    for words in COMMANDS[size, bitrate]:
        elapsed, memory = whole_process(*words, film, *out)
        times[f"{' '.join(words)}, {memory:.2f} GB"] = elapsed
    record(f"20 s of {size.replace(':', '×')} at 30 frames a second", times)
    if "--long" in sys.argv:
        print("  200 s: {:.0f} s, {:.2f} GB".format(*whole_process(*MAPS, long, *out)))


if __name__ == "__main__":
    print_machine("av")
    for kind in COMMANDS:
        with tempfile.TemporaryDirectory() as scratch:
            measure(*kind, Path(scratch))
