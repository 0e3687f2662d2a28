"""Tiling a synthetic 360° video, a turning panorama: `python -m benchmarks.video PANORAMA`.

It needs ffmpeg with x264.
"""

import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path

from benchmarks.timing import print_machine, record, seconds, whole_process
from jaxsal.io.video import Video


def ffmpeg(*words: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", *map(str, words)], check=True)


if __name__ == "__main__":
    print_machine("av")
    with tempfile.TemporaryDirectory() as scratch:
        clip, minute, ten = (Path(scratch, f"{name}.mp4") for name in ("clip", "minute", "ten"))
        turning = "scale=3840:1920,format=yuv420p,loop=119:1,setpts=N/30/TB,"
        turning += "scroll=h=0.001,noise=alls=4:allf=t"
        ffmpeg(
            "-i", sys.argv[1], "-vf", turning, "-r", 30, "-preset", "veryfast", "-b:v", "20M", clip
        )
        for path, loops in ((minute, 14), (ten, 149)):
            ffmpeg("-stream_loop", loops, "-i", clip, "-c", "copy", path)
        whole_process("tiles", clip, "--out", scratch)  # To fill the compilation cache.
        decoding = seconds(lambda: deque(Video(minute).frames(), 0))
        tiling, memory = whole_process("tiles", minute, "--out", scratch)
        record(
            "A minute of 3840×1920 at 30 frames a second",
            {"decoding alone": decoding, "jaxsal tiles": tiling},
        )
        print(f"  peak memory: {memory:.2f} GB")
        if "--ten" in sys.argv:
            print(
                "Ten minutes: {:.0f} s, {:.2f} GB".format(
                    *whole_process("tiles", ten, "--out", scratch)
                )
            )
