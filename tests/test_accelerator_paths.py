"""The branches that a GPU takes, run on whatever device is here, against the default ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxsal import classic, models
from jaxsal.nn.attention import attention
from tests.helpers import correlation, uniform


def fusion(dtype):
    return models.FusionCNN(widths=(4,), dtype=dtype, rngs=nnx.Rngs(0))(uniform(2, 20, 36, 5))


JOBS = {
    "bms": lambda _: classic.bms(uniform(2, 4, 40, 3)),
    "attention": lambda dtype: attention(*jnp.asarray(4 * uniform(3, 2, 35, 3, 8) - 2, dtype)),
    "fusion": fusion,
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_batched_and_bfloat16_paths_agree(job, monkeypatch):
    expected = jax.jit(job, static_argnums=0)(jnp.float32)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    jax.clear_caches()
    try:
        actual = jax.jit(job, static_argnums=0)(jnp.bfloat16)
    finally:
        jax.clear_caches()
    assert correlation(np.asarray(actual, np.float32), expected) > 0.999
