"""Metrics: pure functions of merged states. Importing this package registers the built-in ones."""

from evalstream.metrics import binary, classes, curves, multiclass, multilabel, ranking, regression, text
from evalstream.metrics.registry import Metric, Options, find, metric, registered

__all__ = [
    "Metric", "Options", "binary", "classes", "curves", "find", "metric", "multiclass", "multilabel", "ranking",
    "registered", "regression", "text",
]  # fmt: skip
