"""Moved to reportgen.tasks.custom_metrics."""

from reportgen.tasks.custom_metrics import custom_metric, scorer_metric

__all__ = ["custom_metric", "scorer_metric"]
