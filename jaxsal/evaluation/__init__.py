"""Scoring predictions against a data set, and reporting the scores."""

from jaxsal.evaluation.api import evaluate
from jaxsal.evaluation.protocols import PROTOCOLS, Judge
from jaxsal.evaluation.report import Evaluation
from jaxsal.evaluation.sources import Predictions
from jaxsal.evaluation.table import register_metric

__all__ = ["PROTOCOLS", "Evaluation", "Judge", "Predictions", "evaluate", "register_metric"]
