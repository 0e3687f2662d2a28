"""Full self-attention that never holds the whole matrix of scores."""

import jax
import jax.numpy as jnp
from einops import rearrange
from jax import lax
from jaxtyping import Array, Float

from jaxsal.hardware import has_bfloat16_gpu, on_cpu

# Scores computed at once: on a CPU few enough to stay in cache.
_CPU_SCORES, _ACCELERATOR_SCORES = 2**21, 2**27


def attention(
    query: Float[Array, "n tokens heads d"],
    key: Float[Array, "n sources heads d"],
    value: Float[Array, "n sources heads d"],
) -> Float[Array, "n tokens heads d"]:
    """softmax(q·kᵀ/√d)·v: cuDNN's fused kernel for bfloat16 on a GPU, otherwise in blocks."""
    count, tokens, _, depth = query.shape
    # JAX refuses cuDNN's gradient at an odd length.
    fits_cudnn = depth % 8 == tokens % 2 == key.shape[1] % 2 == 0 and depth <= 128
    if query.dtype == jnp.bfloat16 and has_bfloat16_gpu() and fits_cudnn:
        return jax.nn.dot_product_attention(query, key, value, implementation="cudnn")

    budget = _CPU_SCORES if on_cpu() else _ACCELERATOR_SCORES
    scores = tokens * key.shape[1]
    blocks = -(-scores // budget)
    query = jnp.pad(query * depth**-0.5, [(0, 0), (0, -tokens % blocks), (0, 0), (0, 0)])
    queries = rearrange(query, "n (b t) h d -> (n h) b t d", b=blocks)
    keys, values = (rearrange(x, "n t h d -> (n h) t d") for x in (key, value))

    def head(operands: tuple[Array, Array, Array]) -> Array:
        return lax.map(lambda block: _attend(block, *operands[1:]), operands[0])

    together = min(budget // scores, len(keys))
    result = lax.map(
        head, (queries, keys, values), batch_size=None if on_cpu() else together or None
    )
    return rearrange(result, "(n h) b t d -> n (b t) h d", n=count)[:, :tokens]


@jax.checkpoint
def _attend(queries: Array, keys: Array, values: Array) -> Array:
    scores = jnp.matmul(queries, keys.T, preferred_element_type=jnp.float32)
    if on_cpu():  # In one fused step they would be allocated anew each time, not kept by XLA.
        scores = lax.optimization_barrier(scores)
    weights = jnp.exp(scores - lax.stop_gradient(scores.max(-1, keepdims=True)))
    mixed = (weights.astype(values.dtype) @ values) / weights.sum(-1, keepdims=True)
    return mixed.astype(values.dtype)
