"""The path of a virtual camera through time."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxsal.errors import require


@partial(jax.jit, static_argnames=("reach", "wraps"))
def steady_path(
    scores: Float[ArrayLike, "steps *grid"],
    cuts: Bool[ArrayLike, " steps"],
    *,
    reach: tuple[int, ...],
    cost: ArrayLike,
    wraps: bool = False,
) -> Int[Array, "steps axes"]:
    """The path through a grid that gathers the most score, less the cost of moving (Viterbi).

    Every cell moved costs the same, so the path holds still until a move pays for itself.
    A small further cost of speed spreads each move evenly.

    Args:
        scores: of each place at each step, [steps, ...], on a grid of any number of axes.
        cuts: [steps], True where a new shot starts, and the path may jump.
        reach: along each axis, the most cells that it may move in a step; up to 63.
        cost: of moving by one cell, in the unit of the scores: one number, or one for each axis.
        wraps: whether the last axis is a circle, as longitude is.

    Returns:
        The cell at each step, [steps, axes].

    >>> scores = jnp.eye(3)[jnp.array([0, 0, 2, 0, 0, 2, 2, 2])]
    >>> steady_path(scores, jnp.zeros(8, bool), reach=(2,), cost=0.5)[:, 0].tolist()
    [0, 0, 0, 0, 0, 2, 2, 2]
    """
    scores, cuts = jnp.asarray(scores), jnp.asarray(cuts, bool)
    grid = scores.shape[1:]
    require(
        len(reach) == len(grid)
        and cuts.shape == scores.shape[:1]
        and 0 <= min(reach) <= max(reach) < 64,
        f"scores {list(scores.shape)} need a cut for each step, and for each axis a reach below 64",
    )
    costs = jnp.broadcast_to(cost, len(grid))

    def forward(total: Array, step: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        score, is_cut = step
        leader, total, moves = total.argmax(), total - total.max(), []
        for axis, most in enumerate(reach):  # One axis at a time, since their costs add up.
            shifts, size = np.arange(-most, most + 1), grid[axis]
            sources = np.arange(size) + shifts[:, None]
            is_possible = (sources == sources % size) | (wraps and axis == len(grid) - 1)
            price = (abs(shifts) * (1 + 0.5 * abs(shifts) / max(most, 1)))[:, None] * costs[axis]
            options = jnp.moveaxis(total, axis, -1)[..., sources % size]
            options -= jnp.where(is_possible, price, jnp.inf)
            total = jnp.moveaxis(options.max(-2), -1, axis)
            moves.append(jnp.moveaxis(options.argmax(-2) - most, -1, axis).astype(jnp.int8))
        return jnp.where(is_cut, 0, total) + score, (jnp.array(moves), leader)

    def backward(cell: Array, step: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        (moves, leader, is_cut), earlier = step, cell
        for axis in reversed(range(len(grid))):
            earlier = earlier.at[axis].set((earlier[axis] + moves[(axis, *earlier)]) % grid[axis])
        return jnp.where(is_cut, _cell(leader, grid), earlier), cell

    total, trail = lax.scan(forward, jnp.zeros(grid), (scores, cuts))
    return lax.scan(backward, _cell(total.argmax(), grid), (*trail, cuts), reverse=True)[1]


def _cell(index: Array, grid: tuple[int, ...]) -> Array:
    return jnp.array(jnp.unravel_index(index, grid))
