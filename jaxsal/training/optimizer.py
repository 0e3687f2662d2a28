"""The optimiser and schedule that a config names."""

import optax

from jaxsal.optimizers import scale_by_adam8bit
from jaxsal.settings import TrainSettings

_WARM_UP = 0.05


def make_schedule(train: TrainSettings, epoch_steps: int) -> optax.Schedule:
    rate, steps = train.learning_rate, train.epochs * epoch_steps
    if train.schedule == "step":
        return optax.exponential_decay(rate, train.halve_every * epoch_steps, 0.5, staircase=True)
    if train.schedule == "cosine":
        return optax.warmup_cosine_decay_schedule(rate / 25, rate, int(_WARM_UP * steps), steps)
    return optax.constant_schedule(rate)


def make_optimizer(train: TrainSettings, schedule: optax.Schedule) -> optax.GradientTransformation:
    """Weight decay is an L2 penalty for all but "adamw", which decouples it."""
    others = {"adam8bit": scale_by_adam8bit(), "nesterov": optax.trace(0.5, nesterov=True)}
    adam = others.get(train.optimizer, optax.scale_by_adam())
    decay = optax.add_decayed_weights(train.weight_decay)
    return optax.named_chain(
        (
            "clip",
            optax.clip_by_global_norm(train.clip_norm) if train.clip_norm else optax.identity(),
        ),
        *[("decay", decay), ("adam", adam)][:: -1 if train.optimizer == "adamw" else 1],
        ("rate", optax.scale_by_learning_rate(schedule)),
    )
