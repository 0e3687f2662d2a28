"""The training and validation steps, spread over devices with `jax.pmap`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from einops import rearrange
from flax import nnx
from jax import Array, lax

from jaxsal.checkpoints.weights import Weights, get_weights, variables
from jaxsal.data.prepared import Arrays
from jaxsal.settings import TrainSettings
from jaxsal.training.task import Batch, Result, Task

_AXIS = "devices"


class State(NamedTuple):
    """All that a step changes. It is the same on every device."""

    params: Weights
    statistics: Weights
    optimizer: Any


class Stepper:
    """Steps whose result does not depend on the number of devices.

    A batch is cut into `train.accumulate` parts that run in turn, and each part over as many
    devices as divide it. Batch norm sees a whole part.
    """

    def __init__(
        self,
        task: Task,
        train: TrainSettings,
        optimizer: optax.GradientTransformation,
        devices: Sequence[Any] | None = None,
    ):
        self.task, self.train, self.optimizer = task, train, optimizer
        self.part_size = train.batch_size // train.accumulate
        available = list(devices or jax.local_devices())
        count = max(n for n in range(1, len(available) + 1) if self.part_size % n == 0)
        self.devices = available[:count]
        self._graph, self._shapes = nnx.split(nnx.eval_shape(lambda model: model, task.model))
        weights = get_weights(task.model)
        self._frozen = self.place(
            {n: w for n, w in weights.items() if not n.startswith(task.trained)}
        )
        self._train = jax.pmap(
            self._train_on_device,
            _AXIS,
            in_axes=(None, None, 0, 0, None),
            out_axes=None,
            devices=self.devices,
            donate_argnums=0,
        )
        self._validate = jax.pmap(self._validate_on_device, in_axes=(None, 0), devices=self.devices)

    def initial_state(self) -> State:
        """From the model's weights as they are now."""
        trained = {n: v for n, v in variables(self.task.model).items() if n not in self._frozen}
        params = {n: v[...] for n, v in trained.items() if isinstance(v, nnx.Param)}
        statistics = {n: v[...] for n, v in trained.items() if n not in params}
        return self.place(State(params, statistics, jax.jit(self.optimizer.init)(params)))

    def place(self, tree: Any) -> Any:
        """Put arrays where a step leaves them, so that the second step is not compiled again."""
        mesh = jax.sharding.Mesh(np.array(self.devices), (_AXIS,))
        return jax.device_put(tree, jax.NamedSharding(mesh, jax.P()))

    def step(self, state: State, batch: Arrays, number: int) -> tuple[State, Array]:
        """The next state and the batch's mean loss. `state` is used up."""
        parts, places = jax.tree.map(
            lambda x: rearrange(
                x, "(a d n) ... -> d a n ...", a=self.train.accumulate, d=len(self.devices)
            ),
            (batch, np.arange(self.train.batch_size)),
        )
        return self._train(state, self._frozen, parts, places, np.int32(number))

    def validate(self, state: State, batch: Arrays) -> Result:
        """The results for `part_size` examples, on the host."""
        shards = {k: x.reshape(len(self.devices), -1, *x.shape[1:]) for k, x in batch.items()}
        result = self._validate(state.params | state.statistics | self._frozen, shards)
        return Result(*(np.concatenate(x) for x in jax.device_get(result)))  # type: ignore[arg-type]

    def weights(self, state: State) -> Weights:
        return jax.device_get(state.params | state.statistics | self._frozen)

    def _model(self, weights: Weights, *, training: bool) -> nnx.Module:
        model = nnx.merge(self._graph, self._shapes, copy=True)
        for name, variable in variables(model).items():
            variable.set_value(weights[name])
        for path, node in nnx.iter_graph(model):
            if isinstance(node, nnx.BatchNorm):
                learns = training and ".".join(map(str, path)).startswith(self.task.trained)
                # Named only here: outside pmap, a norm with an axis name fails.
                node.use_running_average, node.axis_name = not learns, _AXIS
        return model

    def _validate_on_device(self, weights: Weights, batch: Batch) -> Result:
        return self.task.loss(self._model(weights, training=False), batch, None)

    def _train_on_device(
        self, state: State, frozen: Weights, parts: Batch, places: Array, number: Array
    ) -> tuple[State, Array]:
        key = jax.random.fold_in(jax.random.key(self.train.seed), number)

        def loss_of(params: Weights, statistics: Weights, part: Any) -> tuple[Array, Weights]:
            batch, places = part
            model = self._model(params | statistics | frozen, training=True)
            keys = jax.vmap(jax.random.fold_in, (None, 0))(key, places)
            loss = self.task.loss(model, batch, keys).loss.mean() / self.train.accumulate
            return loss, {n: w for n, w in get_weights(model).items() if n in statistics}

        def add_part(carry: Any, part: Any) -> tuple[Any, None]:
            totals, statistics = carry
            (loss, statistics), grads = jax.value_and_grad(loss_of, has_aux=True)(
                state.params, statistics, part
            )
            return (jax.tree.map(jnp.add, totals, (loss, grads)), statistics), None

        zeros = jax.tree.map(jnp.zeros_like, (0.0, state.params))
        (totals, statistics), _ = lax.scan(add_part, (zeros, state.statistics), (parts, places))
        loss, grads = lax.pmean(totals, _AXIS)
        updates, optimizer = self.optimizer.update(grads, state.optimizer, state.params)
        params: Any = optax.apply_updates(state.params, updates)
        return State(params, statistics, optimizer), loss
