"""Scoring predictions against a data set, and reporting the scores."""

from jaxsal.evaluation.protocols import PROTOCOLS, Judge

__all__ = ["PROTOCOLS", "Judge"]
