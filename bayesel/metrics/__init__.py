"""Pure functions of an outcome and a prediction."""

from bayesel.metrics.registry import METRICS, Metric, metrics_for

__all__ = ["METRICS", "Metric", "metrics_for"]
