"""The built-in sample: synthetic scenes with a known attention target.

A scene is a sky, a ground, dull discs and a few vivid ones. Its target is a Gaussian on each
vivid disc over a weak central prior, and its fixations are drawn from that target.
"""

import colorsys
from pathlib import Path

import imageio.v3 as iio
import numpy as np

from jaxsal.choices import Projection
from jaxsal.io.cache import claim, make_once
from jaxsal.io.files import digest
from jaxsal.io.pictures import write_map

_SIZES = {"train": 48, "val": 12}
# Rows, and the degrees that an image spans down and across.
_FRAMES = {"flat": (192, 96, 128), "sphere": (256, 180, 360)}
_FIXATIONS = 100


def sample_folder(projection: Projection) -> Path:
    """The sample as a folder data set, rendered into the cache on first use."""

    def write(root: Path) -> None:
        for seed, (split, size) in enumerate(_SIZES.items()):
            _write_split(root / split, projection, size, np.random.default_rng(seed))

    return make_once(claim(f"sample-{digest(Path(__file__))[:8]}") / projection, write)


def render(projection: Projection, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One scene as 8-bit RGB, and its attention target."""
    up, across = _grid(projection)
    spread = _FRAMES[projection][2] / 2 - 10 * (projection == "flat")

    def distance(centre_up: float, centre_across: float) -> np.ndarray:
        if projection == "flat":
            return np.hypot(up - centre_up, across - centre_across)
        lat = np.radians(up)
        lat0 = np.radians(centre_up)
        lon = np.radians(across - centre_across)
        cosine = np.sin(lat) * np.sin(lat0) + np.cos(lat) * np.cos(lat0) * np.cos(lon)
        return np.degrees(np.arccos(cosine.clip(-1, 1)))

    def paint(away: np.ndarray, radius: float, saturation: float, value: float) -> None:
        colour = colorsys.hsv_to_rgb(rng.random(), saturation, value)
        image[...] += (radius - away).clip(0, 1)[..., None] * (colour - image)

    sky, ground = rng.uniform(0.45, 0.55, 3), rng.uniform(0.35, 0.45, 3)
    height = 0.5 + 0.5 * np.tanh((up + 0 * across) / 25)
    image = ground + (sky - ground) * height[..., None]
    for _ in range(12):
        away = distance(rng.uniform(-60, 60), rng.uniform(-spread, spread))
        paint(away, rng.uniform(5, 14), 0.15, rng.uniform(0.35, 0.6))
    centre = np.abs(up + 0 * across) if projection == "sphere" else distance(0, 0)
    target = 0.05 * np.exp(-0.5 * (centre / 30) ** 2)
    for _ in range(rng.integers(3, 7) if projection == "sphere" else rng.integers(1, 4)):
        away = distance(rng.normal(0, 18), rng.uniform(-spread, spread))
        paint(away, rng.uniform(4, 7), 0.9, 0.95)
        target += np.exp(-0.5 * (away / 9) ** 2)
    return np.rint(255 * image).astype(np.uint8), target.astype(np.float32)


def _grid(projection: Projection) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's degrees up and across from the centre."""
    rows, down, across = _FRAMES[projection]
    y, x = np.ogrid[:rows, : rows * across // down]
    return down / 2 - (y + 0.5) * down / rows, (x + 0.5) * down / rows - across / 2


def _write_split(folder: Path, projection: Projection, size: int, rng: np.random.Generator) -> None:
    (folder / "images").mkdir(parents=True)
    up, across = _grid(projection)
    on_sphere = projection == "sphere"
    lines = ["image,longitude,latitude" if on_sphere else "image,x,y"]
    for index in range(size):
        name = f"{folder.name}-{index:02}.png"
        image, target = render(projection, rng)
        iio.imwrite(folder / "images" / name, image, compress_level=1)
        write_map(folder / "maps" / name, target)
        mass = target.astype(float) * (np.cos(np.radians(up)) if on_sphere else 1)
        drawn = rng.choice(mass.size, _FIXATIONS, p=mass.ravel() / mass.sum())
        rows, columns = np.unravel_index(drawn, mass.shape)
        x, y = (across[0, columns], up[rows, 0]) if on_sphere else (columns + 0.5, rows + 0.5)
        lines += [f"{name},{a:.2f},{b:.2f}" for a, b in zip(x, y, strict=True)]
    (folder / "fixations.csv").write_text("\n".join(lines) + "\n", "utf-8")
