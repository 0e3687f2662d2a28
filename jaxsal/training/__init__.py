"""One training loop, and what a recipe hands it."""

from jaxsal.training.config import default_config
from jaxsal.training.folds import cross_validate
from jaxsal.training.loop import train
from jaxsal.training.task import Result, Run, Splits, Task

__all__ = ["Result", "Run", "Splits", "Task", "cross_validate", "default_config", "train"]
