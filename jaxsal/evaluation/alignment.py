"""Whether gaze points lie the right way round on their images, judged by the default model."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from jaxsal.choices import FLIPS, ORIGINS
from jaxsal.data.example import Example
from jaxsal.data.splits import find_sets
from jaxsal.errors import require
from jaxsal.inference.opening import DEFAULT_MODEL, open_predictor
from jaxsal.settings import DataSettings
from jaxsal.sphere.area import row_areas

# An image's points as fractions of its width and height, from the top left.
Points = Callable[[Example], np.ndarray]

_IMAGES = {"flat": 16, "sphere": 8}
_LEAST_POINTS = 10  # On an image that is to count.
# In NSS. Set so that real data sets are not refused: see `benchmarks/alignment.py`.
_MARGIN, _MARGIN_OF_ONE, _OWN_MARGIN = 0.2, 1.5, 0.15
TURNS = (0, 90, 180, 270)


def require_aligned(examples: Sequence[Example], data: DataSettings, flag: str) -> None:
    """Refuse a set whose fixations fit clearly better when they are flipped, swapped or turned."""
    is_users_own = data.root and not any(
        find_sets(Path(data.root).expanduser(), data.target).values()
    )
    if not (data.check_alignment and is_users_own):
        return
    sets = defaultdict(list)
    for example in examples:
        sets[example.image.parent].append(example)
    for folder, members in sets.items():
        found = better_reading(members, _moved(), _other_readings(members[0].projection))
        require(
            not found,
            f"the fixations on {folder} fit their images clearly better {found}; mend the table, "
            f"as `jaxsal import-gaze` can, or keep it as it is with {flag}",
        )


def better_reading[Reading](
    examples: Sequence[Example], present: Points, others: Mapping[Reading, Points]
) -> Reading | None:
    """Which other way to read the points fits clearly better than the present one, if any does."""
    usable = [example for example in examples if len(present(example)) >= _LEAST_POINTS]
    if not usable:
        return None
    chosen = usable[:: -(-len(usable) // _IMAGES[usable[0].projection])]
    maps = [_standard_map(example) for example in chosen]
    now = fits(maps, list(map(present, chosen)))
    gains = {key: fits(maps, list(map(read, chosen))) - now for key, read in others.items()}
    best = max(gains, key=lambda key: np.trace(gains[key]))
    return best if is_clear(gains[best]) else None


def fits(maps: Sequence[np.ndarray], points: Sequence[np.ndarray]) -> np.ndarray:
    """[i, j] is the NSS of image i's points on image j's map. A point outside scores least."""

    def nss(values: np.ndarray, fractions: np.ndarray) -> float:
        inside = is_inside(fractions)
        columns, rows = (fractions[inside] * values.shape[::-1]).astype(int).T
        return (values[rows, columns].sum() + values.min() * (~inside).sum()) / len(fractions)

    return np.array([[nss(values, each) for values in maps] for each in points])


def is_inside(fractions: np.ndarray) -> Any:
    return ((fractions >= 0) & (fractions < 1)).all(axis=-1)


def is_clear(gains: np.ndarray) -> bool:
    """From the gain in each of `fits`.

    A task may draw people to one side of every image. That gains as much on other images' maps as
    on an image's own, and so is no sign of a flip.
    """
    count, own = len(gains), np.diag(gains)
    beyond = own - (gains.sum(1) - own) / max(count - 1, 1)
    return bool(own.mean() > _MARGIN + _MARGIN_OF_ONE / count and beyond.mean() > _OWN_MARGIN)


def _standard_map(example: Example) -> np.ndarray:
    predictor, projection = open_predictor(DEFAULT_MODEL), example.projection
    pixels = example.pixels(predictor.input_size(projection, example.shape))
    values = next(iter(predictor.maps(pixels, projection).values()))
    rows = row_areas(values.shape) if projection == "sphere" else np.ones(len(values))
    values = values - np.average(values.mean(1), weights=rows)
    return values / (np.sqrt(np.average((values**2).mean(1), weights=rows)) or 1)


def _other_readings(projection: str) -> dict[str, Points]:
    if projection == "sphere":
        return {
            f"with --flip {name} --turn {turn}": _moved(flip, turn=turn)
            for (name, flip), turn in list(product(FLIPS.items(), TURNS))[1:]
        }
    return {
        f"with {'x and y swapped and ' * swap}--origin {name}": _moved(flip, swap=swap)
        for swap, (name, flip) in list(product((False, True), ORIGINS.items()))[1:]
    }


def _moved(flip: tuple[int, int] = (0, 0), *, swap: bool = False, turn: float = 0) -> Points:
    def points(example: Example) -> np.ndarray:
        fractions = example.fixations[:, :: -1 if swap else 1] / example.shape[::-1]
        x, y = np.where(flip, 1 - fractions, fractions).T
        return np.column_stack([(x + turn / 360) % 1 if example.projection == "sphere" else x, y])

    return points
