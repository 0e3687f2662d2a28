"""What the default device is good at."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

# glibc reuses freed blocks up to the largest that it has seen freed, which can be 32 MB. Without
# this one, XLA's scratch memory is mapped anew in every call, which costs `best` a fifth more.
np.empty(31 * 2**20, np.uint8)

# Options for an outermost jit. XLA would otherwise run independent work side by side on a CPU,
# and hold all its buffers at once.
LEAST_MEMORY = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}


# Inside `with tracing_for("ampere"):`, code takes that device's branches, whatever is here. Any
# other name, such as "onnx", gives plain operations. Compiled functions are kept apart by it.
tracing_for = jax.make_user_context(None)


def on_cpu() -> bool:
    return (tracing_for.value or jax.default_backend()) == "cpu"


def has_bfloat16_gpu() -> bool:
    """Whether this is an NVIDIA GPU from Ampere on, which has bfloat16 and cuDNN's attention."""
    if tracing_for.value:
        return tracing_for.value == "ampere"
    device = jax.local_devices()[0]
    is_cuda = "cuda" in device.client.platform_version.lower()
    return is_cuda and float(device.compute_capability) >= 8


def compute_dtype(precision: str = "auto") -> DTypeLike:
    """The type that layers compute in; parameters are float32 regardless."""
    if precision == "auto":
        return jnp.bfloat16 if has_bfloat16_gpu() else jnp.float32
    return {"float32": jnp.float32, "bfloat16": jnp.bfloat16}[precision]
