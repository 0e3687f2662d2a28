"""What the tiles are worth, against people.

python -m benchmarks.streaming PANORAMAS HEAD_LOGS

Both are folder data sets. It needs ffmpeg with x264.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scipy.interpolate import PchipInterpolator

import jaxsal
from jaxsal import sphere, viewport
from jaxsal.choices import Target
from jaxsal.data.example import Example
from jaxsal.data.splits import read_split
from jaxsal.io.encoders import write_addroi
from jaxsal.nn.viewing import VIEWING
from jaxsal.settings import DataSettings

GRIDS = ((4, 8), (8, 16), (16, 32))
QUALITIES = (18, 23, 28, 33, 38)
# x264 takes offsets only with adaptive quantisation on. So weak a one leaves the quality uniform.
X264 = (
    "-c:v libx264 -tune psnr -x264-params aq-mode=1:aq-strength=0.0001 "
    "-bsf:v filter_units=remove_types=6"  # Without the encoder's note on its settings.
)


def maps_of(example: Example, target: Target) -> dict[str, np.ndarray]:
    models = {
        name: jaxsal.predict(example.image, model=name, target=target) for name in ("lite", "best")
    }
    return models | {
        "equator prior": np.asarray(sphere.latitude_prior((180, 360))),
        f"{target} prior": np.asarray(VIEWING[target].prior((180, 360))),
    }


def ffmpeg(*words: object) -> bytes:
    return subprocess.check_output(["ffmpeg", "-v", "error", "-y", *map(str, words)])


def curve(source: Path, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(weighted luma PSNR, log bytes) at each quality, for one intra frame."""
    script, coded = source.with_suffix(".txt"), source.with_suffix(".264")
    write_addroi(script, offsets)

    def luma(path: Path) -> np.ndarray:
        raw = ffmpeg("-i", path, "-f", "rawvideo", "-")
        return np.frombuffer(raw, np.uint8, weights.size).reshape(weights.shape).astype(float)

    original, points = luma(source), []
    for quality in QUALITIES:
        ffmpeg("-i", source, "-filter_script:v", script, *X264.split(), "-crf", quality, coded)
        error = np.average((luma(coded) - original) ** 2, weights=weights)
        points.append((10 * np.log10(255**2 / error), np.log(coded.stat().st_size)))
    return np.array(sorted(points))


def saving(uniform: np.ndarray, tiled: np.ndarray) -> float:
    """Bjøntegaard's mean over the PSNRs that both curves reach."""
    shared = np.linspace(max(uniform[0, 0], tiled[0, 0]), min(uniform[-1, 0], tiled[-1, 0]))
    before, after = (PchipInterpolator(*points.T)(shared) for points in (uniform, tiled))
    return 1 - np.exp(np.mean(after - before))


def bitrate(examples: list[Example], folder: Path) -> None:
    savings: dict[tuple[tuple[int, int], str], list[float]] = {}
    for example in examples:
        picture, source = folder / "frame.png", folder / "frame.y4m"
        iio.imwrite(picture, example.pixels(), compress_level=1)
        ffmpeg("-i", picture, "-pix_fmt", "yuv420p", source)
        truth = example.truth(example.shape)
        weights = truth * np.asarray(sphere.area_weights(example.shape))
        uniform = curve(source, weights, np.zeros((1, 1), int))
        for name, values in (maps_of(example, "gaze") | {"the human map": truth}).items():
            for grid in GRIDS:
                offsets = np.asarray(viewport.qp_offsets(viewport.tile_shares(values, grid)))
                saved = saving(uniform, curve(source, weights, offsets))
                savings.setdefault((grid, name), []).append(saved)
    print(f"Bitrate saved at equal PSNR, by area and the human map; {len(examples)} panoramas")
    for (grid, name), values in sorted(savings.items()):
        print(f"  {grid} {name:16}{np.mean(values):7.1%}  ", *(f"{v:.1%}" for v in values))


def hits(examples: list[Example]) -> None:
    print(f"Of {sum(len(e.fixations) for e in examples)} head samples, in the top quarter of tiles")
    maps = [maps_of(example, "head") for example in examples]
    for grid, name in ((grid, name) for grid in GRIDS for name in maps[0]):
        inside = []
        for example, values in zip(examples, maps, strict=True):
            shares = np.asarray(viewport.tile_shares(values[name], grid))
            least = np.sort(shares, None)[-shares.size // 4]
            # A prior's tiles tie; each then has the chance of being among those chosen.
            tied = np.isclose(shares, least, rtol=1e-4)
            above = (shares > least) & ~tied
            chosen = above + tied * (shares.size // 4 - above.sum()) / tied.sum()
            inside.append(np.average(chosen, weights=example.counts(grid)))
        print(f"  {grid} {name:16}{np.mean(inside):7.1%}  ", *(f"{v:.1%}" for v in inside))


if __name__ == "__main__":
    panoramas, logs = (
        read_split(DataSettings(root, sigma=3.34), "all").examples for root in sys.argv[1:]
    )
    hits(logs)
    with tempfile.TemporaryDirectory() as scratch:
        bitrate([example for example in panoramas if example.shape[1] >= 2048], Path(scratch))
