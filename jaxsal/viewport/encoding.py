"""From tiles' shares of attention to an encoder's settings."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxsal.errors import require
from jaxsal.image.checks import are_finite, checked_maps, is_known
from jaxsal.image.scaling import PIXELS, normalised

_LARGEST = float(np.finfo(np.float32).max)
# Added to every share, so that an empty map gives equal ones.
_LEAST_SHARE = 1e-15


def split_budget(
    shares: Float[ArrayLike, "*batch rows columns"], total: float, floor: float = 0.0
) -> Float[Array, "*batch rows columns"]:
    """Give each tile `floor`, and the rest of `total` in proportion to its share.

    Args:
        shares: [..., rows, columns], 0 or more, at any scale; see `tile_shares`.
        total: the budget in any unit, such as kbit/s. It must be finite in float32.
        floor: the least that a tile gets, from 0 to `total` / the number of tiles.

    Returns:
        [..., rows, columns], in the unit of `total`; each grid sums to `total`.

    >>> split_budget(jnp.array([[3.0, 1.0]]), 1000, floor=100).tolist()
    [[700.0, 300.0]]
    """
    shares = _checked_shares(shares)
    count = shares.shape[-2] * shares.shape[-1]
    _check_settings(total=total, floor=floor)
    if is_known(total, floor):
        require(
            (count * np.asarray(floor, float) <= np.asarray(total, float)).all(),
            f"{count} tiles at a floor of {np.max(floor):g} need more than {np.min(total):g}",
        )
    # Python's integers may not fit in int32.
    total, floor = total * 1.0, floor * 1.0
    return floor + (total - count * floor) * _fractions(shares)


def qp_offsets(
    shares: Float[ArrayLike, "*batch rows columns"], *, strength: float = 3.0, limit: int = 12
) -> Int[Array, "*batch rows columns"]:
    """Offsets of an encoder's quantisation parameter (QP) for each tile, around a mean of 0.

    Three steps double the squared error in H.264 and HEVC, so a `strength` of 3 gives each bit to
    the tile where it lowers the attention-weighted error most.

    Args:
        shares: [..., rows, columns], 0 or more, at any scale. NaN and infinity are refused; if they
            are traced, that grid's offsets are 0.
        strength: steps of QP for each doubling of a share, 0 or more.
        limit: the largest offset either way.

    Returns:
        Int32 [..., rows, columns]; lower means better quality.

    >>> qp_offsets(jnp.array([[1.0, 2.0, 4.0]])).tolist()
    [[3, 0, -3]]
    """
    array = _checked_shares(shares)
    _check_settings(strength=strength, limit=limit)
    require(
        not is_known(shares) or (np.abs(np.asarray(shares, float)) <= _LARGEST).all(),
        "shares hold NaN or infinity, so there are no offsets; check the map that they came from",
    )
    return _offsets(array, strength, limit)


@jax.jit
def _fractions(shares: Array) -> Array:
    return normalised(jnp.where(shares < 0, 0 * shares, shares) + _LEAST_SHARE)


@jax.jit
def _offsets(shares: Array, strength: float, limit: int) -> Array:
    fractions = _fractions(shares)
    ratios = fractions / fractions.max(PIXELS, keepdims=True)
    # Tiles that nobody looks at would drag the mean, and so every other offset, down without end.
    steps = (-strength * jnp.log2(ratios)).clip(0, 2 * limit)
    offsets = jnp.rint(steps - steps.mean(PIXELS, keepdims=True)).clip(-limit, limit)
    return jnp.where(are_finite(shares)[..., None, None], offsets, 0).astype(jnp.int32)


def _checked_shares(shares: ArrayLike) -> Array:
    (array,) = checked_maps(shares, tiles=True)
    if is_known(shares):
        values = np.nan_to_num(np.asarray(shares, float), neginf=0)
        # Rounding and ringing leave shares just below 0.
        require(values.min() >= -1e-3 * values.max(), "shares must be 0 or more; see tile_shares")
    return array


def _check_settings(**settings: ArrayLike) -> None:
    for name, value in settings.items():
        require(
            not is_known(value)
            or np.all((np.asarray(value) >= 0) & (np.asarray(value) <= _LARGEST)),
            f"{name} must be 0 or more, and finite in float32, not {value}",
        )
