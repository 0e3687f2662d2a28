"""The earth mover's distance, through POT on the host."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike

from jaxsal.errors import InputError
from jaxsal.image.checks import checked_maps, is_known
from jaxsal.image.filters import resize_matrix
from jaxsal.metrics.distributions import Map, Score
from jaxsal.sphere.area import row_areas

_CELL = 32
_SPHERE_CELLS = (18, 36)


def emd(prediction: Map, truth: Map, *, on_sphere: bool = False) -> Score:
    """The earth mover's distance: how far the prediction's mass must move to become the truth's.

    A flat map is pooled into cells of 32 pixels, as in the MIT benchmark, and a sphere map into
    cells of 10°. It runs on the host, needs the `emd` extra, and has no gradient.

    Args:
        prediction: densities, [..., height, width], at any scale. One with negative values is
            raised to a minimum of 0, and one of zeros counts as uniform.
        truth: ground-truth maps of the same size, at any scale.
        on_sphere: whether the maps are equirectangular.

    Returns:
        [...], from 0 up; lower is better. The unit is 32 pixels, or on the sphere a degree of a
        great circle.
    """
    try:
        import ot  # noqa: F401
    except ImportError:
        raise InputError("EMD needs POT: install jaxsal with its emd extra") from None
    prediction, truth = checked_maps(prediction, truth)
    solve = np.vectorize(
        partial(_solve, on_sphere=on_sphere), [np.float32], signature="(h,w),(h,w)->()"
    )
    if is_known(prediction, truth):
        return jnp.asarray(solve(prediction, truth))
    result = jax.ShapeDtypeStruct(
        jnp.broadcast_shapes(jnp.shape(prediction), jnp.shape(truth))[:-2], jnp.float32
    )
    return jax.pure_callback(solve, result, prediction, truth, vmap_method="broadcast_all")


def _solve(prediction: np.ndarray, truth: np.ndarray, on_sphere: bool) -> float:
    import ot
    from scipy.spatial.distance import cdist

    if not (np.isfinite(prediction).all() and np.isfinite(truth).all()):
        return np.nan
    shape = truth.shape[0], truth.shape[1]
    cells = _SPHERE_CELLS if on_sphere else tuple(-(-side // _CELL) for side in shape)
    rows, columns = (
        resize_matrix(side, count, "area") for side, count in zip(shape, cells, strict=True)
    )
    area: ArrayLike = row_areas(shape)[:, None] if on_sphere else 1.0

    def pooled(values: np.ndarray) -> np.ndarray:
        raised = values.astype(float) - min(values.min(), 0)
        mass = (rows @ ((raised if raised.any() else raised + 1) * area) @ columns.T).ravel()
        return mass / mass.sum()

    y, x = np.indices(cells).reshape(2, -1) + 0.5
    if on_sphere:
        down, around = np.radians(10 * y), np.radians(10 * x)
        points = np.column_stack(
            [np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)]
        )
        cost = np.degrees(2 * np.arcsin((cdist(points, points) / 2).clip(0, 1)))
    else:
        cost = cdist(*[np.column_stack([y, x])] * 2)
    return ot.emd2(pooled(prediction), pooled(truth), cost, numItermax=10**8)
