"""What the convolutions need to keep their fast gradients under `jvp` and `shard_map`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Bilinear = Callable[[Array, Array], Array]
Pair = tuple[Array, Array]


def varying_zero(*operands: Array) -> Array:
    """A zero that, under `shard_map`, varies over every mesh axis that an operand varies over.

    A loop's carry must start with the type that it ends with. Adding this zero gives it that type,
    and XLA removes the addition.
    """
    zeros = [jnp.zeros_like(operand, operands[0].dtype, shape=()) for operand in operands]
    return sum(zeros[1:], zeros[0])


def bilinear_tangent(
    primals: Pair,
    tangents: Pair,
    result: Array,
    *,
    forward: Bilinear,
    backward: Callable[[Array, Array, Array], Pair],
    plain: Bilinear,
) -> Array:
    """forward(dx, y) + forward(x, dy), for a `custom_jvp` rule whose reverse mode is `backward`.

    `custom_vjp` would rule out forward mode. The one public way to give a linear map L its own
    transpose is `custom_linear_solve`, so L(t) is found by solving u = t, v − L(u) = 0.

    Args:
        primals: x and y.
        tangents: dx and dy.
        result: an array of the result's shape and type.
        forward: the bilinear function.
        backward: from x, y and the result's cotangent to the cotangents of x and y.
        plain: `forward` in a form that JAX can transpose. Only higher derivatives run it.
    """
    x, y = (operand + varying_zero(*primals, *tangents) for operand in primals)
    # JAX transposes a solve only if every right-hand side depends on a tangent. An empty sum does.
    zero = sum((tangent[:0].sum() for tangent in tangents), varying_zero(x))
    dx, dy = (tangent + zero for tangent in tangents)

    # Jit hides their constants, which the solve would otherwise mark as varying under `shard_map`.
    forward, backward = jax.jit(forward), jax.jit(backward)

    def linear(function: Bilinear, u: Pair) -> Array:
        return function(u[0], y) + function(x, u[1])

    def solve(_: Any, sides: tuple[Pair, Array]) -> tuple[Pair, Array]:
        return sides[0], sides[1] + linear(forward, sides[0])

    def solve_transposed(_: Any, sides: tuple[Pair, Array]) -> tuple[Pair, Array]:
        return jax.tree.map(jnp.add, sides[0], backward(x, y, sides[1])), sides[1]

    return lax.custom_linear_solve(
        lambda unknowns: (unknowns[0], unknowns[1] - linear(plain, unknowns[0])),
        ((dx, dy), jnp.broadcast_to(zero, result.shape)),
        solve,
        solve_transposed,
    )[1]
