"""Pure functions of an outcome and a prediction."""

from bayesel.metrics.registry import METRICS, Metric, metrics_for
from bayesel.metrics.scored import Scored

__all__ = ["METRICS", "Metric", "Scored", "metrics_for"]
