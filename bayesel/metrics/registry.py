"""The table of metrics: each one's outcomes and direction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bayesel.families import Family, Outcome
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import accuracy, calibration, discrimination

Measure = Callable[[Family, Outcome, Prediction], float]


@dataclass(frozen=True)
class Metric:
    """`best` is "high", "low" or the ideal value. A metric is NaN where it is undefined."""

    name: str
    kinds: tuple[str, ...]
    best: Literal["high", "low"] | float
    measure: Measure


def _any_family(function: Callable[[Outcome, Prediction], float]) -> Measure:
    return lambda family, outcome, prediction: function(outcome, prediction)


_MEANS = ("binary", "continuous", "count")

# The first metric of a kind is its headline.
METRICS = (
    Metric("auc", ("binary",), "high", _any_family(discrimination.auc)),
    Metric("c_index", ("survival",), "high", _any_family(discrimination.c_index)),
    Metric("rmse", ("continuous", "count"), "low", _any_family(accuracy.rmse)),
    Metric("r2", ("continuous",), "high", _any_family(accuracy.r2)),
    Metric("log_score", _MEANS, "high", _any_family(accuracy.log_score)),
    Metric("brier", ("binary",), "low", _any_family(accuracy.brier)),
    Metric("calibration_slope", (*_MEANS, "survival"), 1, calibration.calibration_slope),
    Metric("calibration_intercept", _MEANS, 0, calibration.calibration_intercept),
)


def metrics_for(family: Family) -> list[Metric]:
    return [metric for metric in METRICS if family.kind in metric.kinds]
