"""Telling a map's values from their logarithms."""

from typing import Any, get_args

import jax
import jax.numpy as jnp
import numpy as np

from jaxsal.choices import MapValues
from jaxsal.errors import require
from jaxsal.sphere.area import row_areas

# Cubic resizing rings this far below 0, as a share of the peak.
_RINGING = 0.05


def linear(values: Any, kind: MapValues, name: object) -> Any:
    """Someone's map [height, width] without negative values.

    With "auto", a log density is known by its exponential, which sums to 1, flat or on the sphere.
    Other negative values could be either, so they are refused, or give NaN where they are traced.
    """
    require(kind in get_args(MapValues), f"map_values is auto, linear or log, not {kind!r}")
    xp: Any = jnp if isinstance(values, jax.core.Tracer) else np
    low, high = values.min(), values.max()
    is_log, is_known = kind == "log", kind != "auto" or low >= -_RINGING * high
    if xp is np and is_known and not is_log:
        require(np.isfinite(low), f"{name} holds NaN or infinite values")
        return values - min(low, 0)
    raised = xp.exp(values - high)
    if kind == "auto":
        masses = xp.stack([raised.sum(), raised.sum(1) @ row_areas(values.shape)])
        is_log = ~is_known & (xp.abs(xp.log(masses) + high) < 0.02).any()
    if xp is np:
        require(
            is_log,
            f"{name} holds negative values, and is not a log density, whose exponential sums to 1; "
            "say what it holds with --map-values log or linear (map_values= in Python)",
        )
        return raised
    return xp.where(is_log, raised, xp.where(is_known, values - low.clip(max=0), xp.nan))
