"""The training and validation steps, spread over devices with `jax.pmap`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import Array, lax

from jaxsal.data.example import Arrays
from jaxsal.errors import require
from jaxsal.nn.randomness import reseed
from jaxsal.nn.weights import Weights, get_weights, variables
from jaxsal.settings import TrainSettings
from jaxsal.training.task import Batch, Loss, Result, Task

_AXIS = "devices"


class State(NamedTuple):
    """All that a step changes. It is the same on every device."""

    params: Weights
    statistics: Weights
    optimizer: Any


class Stepper:
    """Steps whose result does not depend on the number of devices.

    A batch is cut into `train.accumulate` parts that run in turn, and each part over as many
    devices as divide it, in every process. Batch norm sees a whole part. A process is given only
    the examples at its `places` in a batch.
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
        processes, own = jax.process_count(), jax.process_index()
        self.own_size, rest = divmod(self.part_size, processes)
        require(
            not rest, f"{processes} processes must divide batch_size / accumulate, {self.part_size}"
        )
        self.places = (
            np.arange(train.batch_size).reshape(train.accumulate, processes, -1)[:, own].ravel()
        )
        available = [devices or jax.local_devices(process) for process in range(processes)]
        count = max(n for n in range(1, min(map(len, available)) + 1) if self.own_size % n == 0)
        self.devices = [device for each in available for device in each[:count]]
        self._own_devices = list(available[own][:count])
        self._graph, self._shapes = nnx.split(nnx.eval_shape(lambda model: model, task.model))
        self._gradients = jax.pmap(
            self._gradients_on_device,
            _AXIS,
            in_axes=(None, None, None, 0, 0, None, None),
            static_broadcasted_argnums=6,
            out_axes=None,
            devices=self.devices,
        )
        self._update = jax.jit(self._updated, donate_argnums=(0, 1))
        self._validate = jax.pmap(self._validate_on_device, in_axes=(None, 0), devices=self.devices)

    def initial_state(self) -> State:
        """From the model's weights as they are now."""
        weights, prefixes = get_weights(self.task.model), self.task.trained
        self._frozen = self.place({n: w for n, w in weights.items() if not n.startswith(prefixes)})
        trained = {n: v for n, v in variables(self.task.model).items() if n not in self._frozen}
        params = {n: v[...] for n, v in trained.items() if isinstance(v, nnx.Param)}
        statistics = {n: v[...] for n, v in trained.items() if n not in params}
        # Copied, because a step uses up its state and the model must keep its arrays.
        params = jax.tree.map(np.array, params)
        return self.place(State(params, statistics, jax.jit(self.optimizer.init)(params)))

    def place(self, tree: Any) -> Any:
        """Put arrays where a step leaves them, so that the second step is not compiled again."""
        mesh = jax.sharding.Mesh(np.array(self._own_devices), (_AXIS,))
        return jax.device_put(tree, jax.NamedSharding(mesh, jax.P()))

    def step(
        self, state: State, batch: Arrays, number: int, loss: Loss | None = None
    ) -> tuple[State, Array]:
        """The next state and the batch's mean loss. `state` is used up."""
        batch_and_places = batch, self.places
        statistics, total = state.statistics, None
        # Not a scan: inside a compiled loop, a CPU is slow at a convolution's gradient.
        for start in range(0, len(self.places), self.own_size):
            part, places = self._shards(batch_and_places, start)
            share, statistics = self._gradients(
                state.params,
                statistics,
                self._frozen,
                part,
                places,
                np.int32(number),
                loss or self.task.loss,
            )
            total = share if total is None else _add(total, share)
        assert total is not None
        mean_loss, grads = total
        params, optimizer = self._update(state.params, state.optimizer, grads)
        return State(params, statistics, optimizer), mean_loss

    def validate(self, state: State, batch: Arrays) -> Result:
        """The results for `own_size` examples, on the host."""
        result = self._validate(
            state.params | state.statistics | self._frozen, self._shards(batch, 0)
        )
        return Result(*(np.concatenate(x) for x in jax.device_get(result)))  # type: ignore[arg-type]

    def weights(self, state: State) -> Weights:
        return jax.device_get(state.params | state.statistics | self._frozen)

    def _shards(self, arrays: Any, start: int) -> Any:
        """The part that begins at `start`, with a leading axis of devices."""
        part = jax.tree.map(lambda x: x[start : start + self.own_size], arrays)
        count = len(self._own_devices)
        return jax.tree.map(lambda x: x.reshape(count, len(x) // count, *x.shape[1:]), part)

    def _model(self, weights: Weights, key: Array | None) -> nnx.Module:
        """With a key, what is trained is in training mode, and random streams start at it."""
        model = nnx.merge(self._graph, self._shapes, copy=True)
        for name, variable in variables(model).items():
            variable.set_value(weights[name])
        view = partial(nnx.view, raise_if_not_found=False)
        model = view(model, deterministic=True, use_running_average=True)
        reseed(model, None if key is None else jax.random.fold_in(key, 2**31 - 1))
        if key is None:
            return model
        for _, node in nnx.iter_graph(model):
            if isinstance(node, nnx.BatchNorm):
                node.axis_name = _AXIS  # Only here: outside pmap, a norm with a name fails.
        return view(
            model,
            only=lambda path, _: f"{'.'.join(map(str, path))}.".startswith(self.task.trained),
            deterministic=False,
            use_running_average=self.task.keeps_statistics,
        )

    def _validate_on_device(self, weights: Weights, batch: Batch) -> Result:
        return self.task.loss(self._model(weights, None), batch, None)

    def _gradients_on_device(
        self,
        params: Weights,
        statistics: Weights,
        frozen: Weights,
        part: Batch,
        places: Array,
        number: Array,
        objective: Loss,
    ) -> tuple[tuple[Array, Weights], Weights]:
        """One part's share of the loss and gradients, and the batch statistics after it."""
        key = jax.random.fold_in(jax.random.key(self.train.seed), number)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, places)

        def loss_of(params: Weights) -> tuple[Array, Weights]:
            model = self._model(params | statistics | frozen, keys[0])
            loss = objective(model, part, keys).loss.mean() / self.train.accumulate
            return loss, {n: w for n, w in get_weights(model).items() if n in statistics}

        (loss, new_statistics), grads = jax.value_and_grad(loss_of, has_aux=True)(params)
        return lax.pmean((loss, grads), _AXIS), new_statistics

    def _updated(self, params: Weights, optimizer: Any, grads: Weights) -> tuple[Any, Any]:
        updates, optimizer = self.optimizer.update(grads, optimizer, params)
        return optax.apply_updates(params, updates), optimizer


@partial(jax.jit, donate_argnums=0)
def _add(total: Any, share: Any) -> Any:
    return jax.tree.map(jnp.add, total, share)
