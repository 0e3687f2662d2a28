"""A plain optax loop over jaxsal's data, model and loss: `python examples/own_loop.py`.

It tunes `lite`'s readout on the built-in synthetic sample.
"""

import jax
import optax
from flax import nnx

import jaxsal

model = jaxsal.checkpoints.load_model("lite")
readout = nnx.All(nnx.Param, nnx.PathContains("readout"))
optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=readout)


@nnx.jit
def step(model: jaxsal.Model, optimizer: nnx.Optimizer, batch: dict) -> jax.Array:
    def loss(model: jaxsal.Model) -> jax.Array:
        return jaxsal.losses.density_loss(model(batch["image"]), batch["truth"]).mean()

    value, gradients = nnx.value_and_grad(loss, argnums=nnx.DiffState(0, readout))(model)
    optimizer.update(model, gradients)
    return value


before = jaxsal.evaluate(model).summary["mean"]["cc"]
examples = jaxsal.data.read_split("", "train").examples  # Or a data set's folder.
model.train()
for batch in jaxsal.data.batches(examples, 4, (96, 128), steps=24):
    step(model, optimizer, batch)
print(f"CC before {before:.3f}, after {jaxsal.evaluate(model).summary['mean']['cc']:.3f}")
