"""What the default device is good at."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

# Options for an outermost jit. XLA would otherwise run independent work side by side on a CPU,
# and hold all its buffers at once.
LEAST_MEMORY = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def has_bfloat16_gpu() -> bool:
    """Whether this is an NVIDIA GPU from Ampere on, which has bfloat16 and cuDNN's attention."""
    device = jax.local_devices()[0]
    is_cuda = "cuda" in device.client.platform_version.lower()
    return is_cuda and float(device.compute_capability) >= 8


def compute_dtype(precision: str = "auto") -> DTypeLike:
    """The type that layers compute in; parameters are float32 regardless."""
    if precision == "auto":
        return jnp.bfloat16 if has_bfloat16_gpu() else jnp.float32
    return {"float32": jnp.float32, "bfloat16": jnp.bfloat16}[precision]
