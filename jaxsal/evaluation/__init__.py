"""Scoring predictions against a data set, and reporting the scores."""
