"""Gather what `lite` and `best` are trained on.

    python -m tools.training_images DATA FONTS OUT

DATA holds `flat/`, `sphere/` and `video/`, and FONTS holds TrueType files. OUT gets `sets/`, with
the eye-tracking sets and a synthetic one, and `unlabelled/`, for a teacher to label. Nothing is
made from a validation image.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from jaxsal import sphere
from jaxsal.io.fingerprints import SHAPE, fingerprint, matches
from jaxsal.io.images import read_image
from jaxsal.io.pictures import write_map
from jaxsal.io.video import Video
from tools.drawn import Pages, odd_one_out

SETS = ("mit1003", "osie", "eyecrowd", "tis", "web")
_VIEWS, _FRAMES = 6, 4  # Of each panorama, and of each clip.
_DRAWN = {"page": 130, "collage": 130, "poster": 90}
_DISCS = {"train": 160, "val": 12}


def unlabelled(data: Path, fonts: Path) -> Iterator[tuple[str, Image.Image]]:
    rng = np.random.default_rng(0)
    for path in sorted(data.glob("flat/salicon/train/images/*")):
        yield f"salicon-{path.stem}", Image.open(path).convert("RGB")
    panoramas = sorted([*data.glob("sphere/unlabelled/*"), *data.glob("sphere/*/train/images/*")])
    held_out = b"".join(map(_fingerprint, data.glob("sphere/*/val/images/*")))
    for number, path in enumerate(panoramas):
        if len(next(matches(_fingerprint(path), held_out))):
            continue
        erp = read_image(path, (1024, 2048))
        for index, yaw in enumerate(np.arange(_VIEWS) * 360 / _VIEWS + rng.uniform(0, 60)):
            camera = {"fov": rng.uniform(60, 105), "yaw": yaw, "pitch": rng.normal(0, 14)}
            view = sphere.erp_to_view(erp, (480, 640), **camera, antialias=False)
            yield f"view-{number}-{index}", Image.fromarray(np.asarray(view))
    for path in sorted(data.glob("video/train/videos/*")):
        frames = list((video := Video(path)).frames())
        for index in np.linspace(10, len(frames) - 1, _FRAMES, dtype=int):
            pixels = frames[index].pixels(video.tagged.shape)
            yield f"frame-{path.stem}-{index}", Image.fromarray(pixels)
    *photos, screens = (sorted(data.glob(f"flat/{name}/train/images/*")) for name in SETS)
    pages = Pages([*photos[0], *photos[1]], screens, sorted(fonts.rglob("*.ttf")))
    for kind, count in _DRAWN.items():
        for index in range(count):
            yield f"{kind}-{index}", getattr(pages, kind)()


def _fingerprint(path: Path) -> bytes:
    return fingerprint(read_image(path, SHAPE))


def main(data: Path, fonts: Path, out: Path) -> None:
    (out / "unlabelled").mkdir(parents=True)
    for name, image in unlabelled(data, fonts):
        image.save(out / "unlabelled" / f"{name}.jpg", quality=93)
    for seed, (split, count) in enumerate(_DISCS.items()):
        folder, rng = out / "sets/discs" / split, np.random.default_rng(seed)
        (folder / "images").mkdir(parents=True)
        for index in range(count):
            image, truth = odd_one_out(rng)
            image.save(folder / "images" / f"{index}.png")
            write_map(folder / "maps" / f"{index}.png", truth)
    for name in SETS:
        (out / "sets" / name).symlink_to(data.resolve() / "flat" / name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
