"""What an image's pixels say about its projection, where it has no metadata.

An equirectangular panorama continues across its seam, has one colour at each pole, and is
stretched sideways toward them. A small network weighs those cues; `benchmarks/projection.py`
trains and scores it.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

SHAPE, EYE_SHAPE = (256, 512), (32, 32)
WEIGHTS = Path(__file__).parents[1] / "weights" / "projection.npz"
# Rows from each pole at which bands of latitude begin.
_BANDS = (0, 3, 12, 28, 52, 84, 128)


def grey_sample(image: Image.Image) -> Image.Image:
    """Shrunk by a whole factor, which is fast, to no less than a thumbnail."""
    return image.reduce(max(min(image.height // SHAPE[0], image.width // SHAPE[1]), 1)).convert("L")


def grey_thumbnail(
    grey: Image.Image,
    box: tuple[float, float, float, float] | None = None,
    shape: tuple[int, int] = SHAPE,
) -> np.ndarray:
    return np.asarray(grey.resize(shape[::-1], Image.Resampling.BOX, box), np.float32)


def sphere_odds(grey: np.ndarray) -> float:
    """The log odds that a `grey_thumbnail` is of a whole equirectangular panorama."""
    if np.ptp(grey) < 4:
        return 0.0
    return float(network(_weights(), cues(grey)))


def network(weights: dict, values: np.ndarray) -> np.ndarray:
    hidden = (values @ weights["kernel"] + weights["bias"]).clip(0)
    return hidden @ weights["head"] + values @ weights["direct"] + weights["offset"]


def cues(grey: np.ndarray) -> np.ndarray:
    """Mostly logarithms of ratios, so that contrast does not matter."""
    across, down = np.abs(np.diff(grey, axis=1)), np.abs(np.diff(grey, axis=0))
    typical = across.mean() + down.mean() + 1e-3

    def ratio(a: float, b: float) -> float:
        return np.log((a + 0.02 * typical) / (b + 0.02 * typical))

    columns: Any = grey.T  # Untyped, since mypy takes a minute over NumPy's overloads here.

    def step(a: int, b: int) -> float:
        return np.abs(columns[a] - columns[b]).mean()

    seam, beside = step(0, -1), (step(0, 1), step(-2, -1))
    # Blank margins match as well as a seam does, but hold no detail that could continue.
    inward = np.diff([columns[0] - columns[5], columns[-1] - columns[-6]])
    shared = (inward[0] * inward[1]).mean() / ((inward**2).mean() + 1e-3)
    found = [ratio(seam, sum(beside) / 2), ratio(seam, typical), shared]
    found += [ratio(min(step(0, k), step(-1, -1 - k)), seam) for k in (1, 4, 16, 64)]
    found += [ratio(max(step(0, k), step(-1, -1 - k)), seam) for k in (4, 16)]

    # In a panorama, no column far from the seam is as like an edge as the other edge is.
    rivals = [np.abs(columns[32:-32:8] - columns[end]).mean(axis=1) for end in (0, -1)]
    found += [ratio(pick(rivals), seam) for pick in (np.min, np.median)]
    # The same without what whole rows share, such as a horizon or a letterbox's bars.
    own = grey[:, [0, -1]] - np.median(grey[:, ::4], axis=1, keepdims=True)
    for left, right in (own.T, np.diff(own[::4], axis=0).T):
        found.append(ratio(np.abs(left - right).mean(), np.abs(left + right).mean()))

    spread = grey.std(axis=1)
    for half in (spread[:112], spread[:-113:-1]):  # Where a bar ends, detail starts at once.
        found.append(np.max(np.diff(np.log(half[::2] + 0.05 * spread.mean() + 0.1))))
    found[-2:] = sorted(found[-2:])
    for row in (0, 4):
        found += sorted(ratio(spread[end], spread[96:160].mean()) for end in (row, -1 - row))

    # Squares, because edges then count by their sharpness, which the stretch lowers.
    sideways, upward = (_by_latitude((x * x).mean(axis=1)) ** 0.5 for x in (across, down))
    found += [ratio(a, b) for a, b in zip(sideways, upward, strict=True)]
    found += [ratio(a, sideways[-1]) for a in sideways[:-1]]

    sideways, upward = (_by_latitude(x.mean(axis=1)) for x in (across, down))
    found += [ratio(a, b) for a, b in zip(sideways, upward, strict=True)]

    # Pages and letterboxes have level edges and blank areas, which panoramas seldom do.
    level = np.abs(np.diff(grey, axis=0).reshape(-1, 16, 32).mean(axis=2))
    upright = np.abs(np.diff(grey, axis=1).reshape(8, 32, -1).mean(axis=1))
    found += [ratio(np.sqrt((x * x).mean()), np.sqrt((y * y).mean())) for x, y in
              ((level, down), (upright, across))]  # fmt: skip
    found += [(across < 0.5).mean(), ratio(np.sqrt((across * across).mean()), across.mean())]
    return np.array(found, np.float32)


def eyes_match(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the thumbnails of an image's halves, at `EYE_SHAPE`, show one scene."""
    pair = np.array([first, second])
    # Without the means of rows and columns, so that bars and a common layout count for nothing.
    pair -= pair.mean(1, keepdims=True)
    pair -= pair.mean(2, keepdims=True)
    return bool(pair.std() > 2 and np.mean((pair[0] - pair[1]) ** 2) < 0.4 * pair.var())


def _by_latitude(rows: np.ndarray) -> np.ndarray:
    return np.add.reduceat((rows + rows[::-1])[:128], _BANDS[:-1]) / (2 * np.diff(_BANDS))


@cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as saved:
        return dict(saved)
