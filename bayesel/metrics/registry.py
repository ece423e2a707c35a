"""The table of metrics: each one's outcomes, direction and range."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Literal

from bayesel.families import Family, Outcome
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import accuracy, calibration, discrimination
from bayesel.metrics.scored import Scored


@dataclass(frozen=True)
class Metric:
    """`best` is "high", "low" or the ideal value. A metric is NaN where it is undefined.

    `chance` is its value for predictions that know nothing, where that is a constant. A metric
    that `ranks` compares rows with each other, so one model must have predicted them all.
    One that counts rows on either side of a cut has a `step`: how far one row's crossing moves it.
    """

    name: str
    label: str
    kinds: tuple[str, ...]
    best: Literal["high", "low"] | float
    of: Callable[[Scored], float]
    limits: tuple[float, float] = (-inf, inf)
    chance: float | None = None
    ranks: bool = False
    step: Callable[[Scored], float] | None = None

    def measure(self, family: Family, outcome: Outcome, prediction: Prediction) -> float:
        return self.of(Scored(family, outcome, prediction))


def _plain(function: Callable[[Outcome, Prediction], float]) -> Callable[[Scored], float]:
    return lambda scored: function(scored.outcome, scored.prediction)


def _ranking(
    name: str, label: str, kinds: tuple[str, ...], of: Callable[[Scored], float]
) -> Metric:
    return Metric(name, label, kinds, "high", of, (0, 1), chance=0.5, ranks=True)


def _any_row(scored: Scored) -> float:
    return accuracy.one_row(scored.outcome.weights)


WITH_RISK = ("binary", "survival")
WITH_MEAN = ("continuous", "count")
WITH_CATEGORIES = ("ordinal", "nominal")
_BINARY, _SURVIVAL, _ORDINAL = ("binary",), ("survival",), ("ordinal",)
_SHARE, _POSITIVE, _UP_TO_ONE = (0, 1), (0, inf), (-inf, 1)

# The first metric of a kind is its headline.
# fmt: off
METRICS = (
    _ranking("c_index", "C", _SURVIVAL, _plain(discrimination.c_index)),
    _ranking("c_index", "C", _ORDINAL, _plain(discrimination.ordinal_c_index)),
    _ranking("auc", "AUC", WITH_RISK, lambda s: s.risks.auc()),
    _ranking("auc", "AUC", ("nominal",), _plain(discrimination.multiclass_auc)),
    Metric("rmse", "RMSE", WITH_MEAN, "low", _plain(accuracy.rmse), _POSITIVE),
    Metric("mae", "Mean absolute error", WITH_MEAN, "low", _plain(accuracy.mae), _POSITIVE),
    Metric("r2", "R²", ("continuous",), "high", _plain(accuracy.r2), _UP_TO_ONE),
    Metric("log_score", "Log score", WITH_RISK, "high", lambda s: s.risks.log_score(), (-inf, 0)),
    Metric("log_score", "Log score", WITH_MEAN, "high", _plain(accuracy.log_score)),
    Metric("log_score", "Log score", WITH_CATEGORIES, "high",
           _plain(accuracy.category_log_score), (-inf, 0)),
    Metric("brier", "Brier score", WITH_RISK, "low", lambda s: s.risks.brier, _SHARE),
    Metric("brier", "Brier score", WITH_CATEGORIES, "low", _plain(accuracy.category_brier), _SHARE),
    Metric("brier_scaled", "Scaled Brier score", WITH_RISK, "high",
           lambda s: s.risks.brier_scaled(), _UP_TO_ONE),
    Metric("ranked_probability_score", "Ranked probability score", _ORDINAL, "low",
           _plain(accuracy.ranked_probability_score), _SHARE),
    Metric("calibration_slope", "Calibration slope", (*WITH_RISK, *WITH_MEAN, *_ORDINAL), 1,
           calibration.calibration_slope),
    Metric("calibration_intercept", "Calibration intercept", (*WITH_RISK, *WITH_MEAN), 0,
           calibration.calibration_intercept),
    Metric("observed_expected", "Observed / expected", (*WITH_RISK, "count"), 1,
           calibration.observed_expected, _POSITIVE),
    Metric("sensitivity", "Sensitivity", WITH_RISK, "high",
           lambda s: s.risks.sensitivity(s.threshold), _SHARE,
           step=lambda s: accuracy.one_row(s.risks.cases)),
    Metric("specificity", "Specificity", WITH_RISK, "high",
           lambda s: s.risks.specificity(s.threshold), _SHARE,
           step=lambda s: accuracy.one_row(s.risks.controls)),
    Metric("specificity_at_90", "Specificity at 90% sensitivity", WITH_RISK, "high",
           lambda s: s.risks.specificity_at(0.90), _SHARE),
    Metric("specificity_at_95", "Specificity at 95% sensitivity", WITH_RISK, "high",
           lambda s: s.risks.specificity_at(0.95), _SHARE),
    Metric("prediction_error", "Prediction error", WITH_RISK, "low",
           lambda s: s.risks.prediction_error(s.threshold), _SHARE, step=_any_row),
    Metric("prediction_error", "Prediction error", WITH_CATEGORIES, "low",
           _plain(accuracy.category_error), _SHARE, step=_any_row),
    Metric("ev_direct", "Explained variation, direct", _BINARY, "high",
           lambda s: s.risks.ev_direct(), _UP_TO_ONE),
    Metric("ev_indirect", "Explained variation, indirect", _BINARY, "high",
           lambda s: s.risks.ev_indirect(), _UP_TO_ONE),
)
# fmt: on


def metrics_for(family: Family) -> tuple[Metric, ...]:
    return _of_kind(family.kind)


@cache
def _of_kind(kind: str) -> tuple[Metric, ...]:
    return tuple(metric for metric in METRICS if kind in metric.kinds)
