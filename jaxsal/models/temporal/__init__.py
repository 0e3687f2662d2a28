"""Gaze in video: a small network that revises a still model's maps by motion and by the past."""

from jaxsal.models.temporal.model import TemporalModel
from jaxsal.models.temporal.recipe import TemporalRun
from jaxsal.nn.family import editions, register

__all__ = ["TemporalModel", "TemporalRun"]

register(
    "temporal",
    TemporalModel,
    recipes=[TemporalRun],
    named=editions("video-lite", "0.3") | editions("video-best", "0.3"),
)
