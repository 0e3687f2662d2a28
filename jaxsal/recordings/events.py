"""From raw samples to fixations, by dispersion (Salvucci and Goldberg 2000)."""

import numpy as np
from scipy.ndimage import median_filter

from jaxsal.errors import InputError

_STEP, _SHORTEST, _LONGEST_GAP = 10, 80, 75  # Milliseconds.
_DISPERSION = 2.0  # Degrees, across plus down.


def detect_fixations(times: np.ndarray, degrees: np.ndarray) -> list[slice]:
    """The samples of each fixation, from rising times in milliseconds and positions [n, 2]."""
    try:
        from pymovements.events import idt
    except ImportError:
        raise InputError(
            "these are raw samples: install jaxsal with its gaze extra to find their fixations, "
            "or pass --keep-samples"
        ) from None

    fixations = []
    for run in np.split(np.arange(len(times)), np.flatnonzero(np.diff(times) > _LONGEST_GAP) + 1):
        # The library needs even steps, and a tracker's noise would count as dispersion.
        first, last = map(float, times[run[[0, -1]]])
        steps = np.arange(first, last, _STEP)
        if len(steps) * _STEP <= _SHORTEST:
            continue
        window = int(5 * _STEP * len(run) / (len(steps) * _STEP)) | 1
        smooth = median_filter(degrees[run], (max(window, 3), 1), mode="nearest")
        even = np.column_stack([np.interp(steps, times[run], axis) for axis in smooth.T])
        found = idt(even, minimum_duration=_SHORTEST // _STEP, dispersion_threshold=_DISPERSION)
        for onset, offset in found.frame.select("onset", "offset").iter_rows():
            start, end = np.searchsorted(times, steps[[onset, offset]])
            fixations += [slice(start, end)] * int(end > start)
    return fixations
