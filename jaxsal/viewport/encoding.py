"""From tiles' shares of attention to an encoder's settings."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxsal.errors import require
from jaxsal.image.scaling import PIXELS, to_unit_sum


def split_budget(
    shares: Float[ArrayLike, "*batch rows columns"], total: float, floor: float = 0.0
) -> Float[Array, "*batch rows columns"]:
    """Give each tile `floor`, and the rest of `total` in proportion to its share.

    >>> split_budget(jnp.array([[3.0, 1.0]]), 1000, floor=100).tolist()
    [[700.0, 300.0]]
    """
    shares = to_unit_sum(jnp.asarray(shares) + 1e-15)
    count = shares.shape[-2] * shares.shape[-1]
    if isinstance(total, int | float) and isinstance(floor, int | float):
        require(
            0 <= count * floor <= total,
            f"{count} tiles at a floor of {floor:g} need more than {total:g}",
        )
    return floor + (total - count * floor) * shares


def qp_offsets(
    shares: Float[ArrayLike, "*batch rows columns"], *, strength: float = 3.0, limit: int = 12
) -> Int[Array, "*batch rows columns"]:
    """`strength` steps of QP lower for each doubling of a tile's share, around a mean of 0.

    Three steps double the squared error in H.264 and HEVC, so 3 gives each bit to the tile where it
    lowers the attention-weighted error most. No offset passes ±`limit`.

    >>> qp_offsets(jnp.array([[1.0, 2.0, 4.0]])).tolist()
    [[3, 0, -3]]
    """
    shares = jnp.asarray(shares)
    # Tiles that nobody looks at would drag the mean, and so every other offset, down without end.
    ratios = (shares + 1e-15) / (shares + 1e-15).max(PIXELS, keepdims=True)
    steps = (-strength * jnp.log2(ratios)).clip(0, 2 * limit)
    return jnp.rint(steps - steps.mean(PIXELS, keepdims=True)).clip(-limit, limit).astype(jnp.int32)
