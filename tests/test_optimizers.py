import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxsal.optimizers import adam8bit, scale_by_adam8bit
from jaxsal.settings import TrainSettings
from jaxsal.training.optimizer import make_optimizer, make_schedule
from tests.helpers import uniform


def fit(optimizer):
    """The losses of a small MLP on a regression, and the optimiser's bytes."""
    x = uniform(512, 48) - 0.5
    y = np.sin(4 * x @ (uniform(48, 4, seed=1) - 0.5))
    params = [0.3 * (uniform(*shape, seed=2) - 0.5) for shape in ((48, 100), (100, 100), (100, 4))]

    def step(carry, _):
        params, state = carry
        error = lambda p: jnp.mean((jnp.tanh(jnp.tanh(x @ p[0]) @ p[1]) @ p[2] - y) ** 2)
        loss, grads = jax.value_and_grad(error)(params)
        updates, state = optimizer.update(grads, state, params)
        return (optax.apply_updates(params, updates), state), loss

    (_, state), losses = jax.lax.scan(step, (params, optimizer.init(params)), length=400)
    return np.asarray(losses), sum(leaf.nbytes for leaf in jax.tree.leaves(state))


def test_it_tracks_float_adam_with_a_quarter_of_the_memory():
    (exact, exact_bytes), (ours, our_bytes) = fit(optax.adam(2e-3)), fit(adam8bit(2e-3))
    assert exact[-1] < 0.2 * exact[0]
    np.testing.assert_allclose(ours, exact, atol=0.02 * exact[0])
    assert 0.25 < our_bytes / exact_bytes < 0.28


def test_a_slowly_falling_second_moment_is_not_frozen_by_rounding():
    def last_update(optimizer):
        def step(state, number):
            grads = jnp.where(number < 1000, 1, jnp.tile(jnp.array([1, 0.1, 1e-4, 0]), 1024))
            updates, state = optimizer.update(grads, state)
            return state, updates

        return jax.lax.scan(step, optimizer.init(jnp.zeros(4096)), jnp.arange(4000))[1][-50:].mean(
            0
        )

    expected = last_update(optax.scale_by_adam())
    np.testing.assert_allclose(last_update(scale_by_adam8bit()), expected, rtol=0.15, atol=1e-6)


def test_the_step_schedule_halves_every_ten_epochs():
    schedule = make_schedule(TrainSettings(learning_rate=1e-5, schedule="step"), 7)
    assert [float(schedule(s)) for s in (0, 69, 70, 140)] == pytest.approx(
        [1e-5, 1e-5, 5e-6, 2.5e-6]
    )


@pytest.mark.parametrize(("name", "update"), [("adam", -0.1), ("adamw", -0.1 * 0.5 * 3)])
def test_decay_is_a_penalty_for_adam_and_decoupled_for_adamw(name, update):
    optimizer = make_optimizer(TrainSettings(optimizer=name, weight_decay=0.5), lambda _: 0.1)
    weight = jnp.array(3.0)
    assert optimizer.update(0 * weight, optimizer.init(weight), weight)[0] == pytest.approx(
        update, rel=1e-4
    )
