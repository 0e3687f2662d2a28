"""Where a flat film of a 360° video should look."""

from collections.abc import Iterable
from functools import partial

import jax
import numpy as np
from jax import Array

from jaxsal import viewport
from jaxsal.inference.camera import Operator, followed
from jaxsal.inference.video import Moment
from jaxsal.io.resizing import fit_map
from jaxsal.viewport.views import view_scores

# Cells of 4°, within 60° of the horizon. Three across and one up in a step are 63° a second.
_CELLS, _ROWS, _VIEW_REACH, _VIEW_COST = (45, 90), slice(7, 38), (1, 3), (0.12, 0.04)


def view_path(stream: Iterable[Moment], fov: tuple[float, float]) -> np.ndarray:
    """The (yaw, pitch) of the view in each frame, in degrees."""

    def rate(density: np.ndarray) -> Array:
        return _rated_views(fit_map(density, (90, 180), "sphere"), fov)

    (path,) = followed(stream, [Operator(rate, _VIEW_REACH, _VIEW_COST, wraps=True)])
    down, across = (path + np.array([_ROWS.start + 0.5, 0.5])).T * 180 / _CELLS[0]
    return np.column_stack([across % 360 - 180, 90 - down])


@partial(jax.jit, static_argnums=1)
def _rated_views(density: Array, fov: tuple[float, float]) -> Array:
    # Squared, since a subject is a peak, and the view with the most attention may hold none.
    scores = view_scores(viewport.tile_shares((density / density.max()) ** 2, _CELLS), fov)[_ROWS]
    return scores / scores.max().clip(1e-9)
