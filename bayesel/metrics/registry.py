"""The table of metrics: each one's outcomes, direction and range."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Any, Literal

from bayesel.families import Family, Outcome
from bayesel.families.links import IDENTITY, LOG, LOGIT, Link
from bayesel.fitting.prediction import Prediction
from bayesel.metrics import accuracy, calibration, decisions, discrimination, standard_errors
from bayesel.metrics.risks import Risks
from bayesel.metrics.scored import Scored


@dataclass(frozen=True)
class Metric:
    """`best` is "high", "low" or the ideal value. A metric is NaN where it is undefined.

    `chance` is its value for predictions that know nothing, where that is a constant. A metric
    that `ranks` compares rows with each other, so one model must have predicted them all.
    One that counts rows on either side of a cut has a `step`: how far one row's crossing moves it.
    A `distance` of an estimated curve from its ideal is raised by the curve's own noise.

    Sites are pooled on its `scale`, if it has one, with its textbook `error` where there is one.
    One that is not `at_horizon` is of all follow-up, and so the same at each.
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
    distance: bool = False
    scale: Link | None = None
    error: Callable[[Scored], float] | None = None
    in_subgroups: bool = True
    at_horizon: bool = True

    def measure(self, family: Family, outcome: Outcome, prediction: Prediction) -> float:
        return self.of(Scored(family, outcome, prediction))


def _plain(function: Callable[[Outcome, Prediction], float]) -> Callable[[Scored], float]:
    return lambda scored: function(scored.outcome, scored.prediction)


def _ranking(
    name: str, label: str, kinds: tuple[str, ...], of: Callable[[Scored], float], **others: Any
) -> Metric:
    return Metric(name, label, kinds, "high", of, (0, 1), 0.5, ranks=True, scale=LOGIT, **others)


def _at_threshold(function: Callable[[Risks, float], float]) -> Callable[[Scored], float]:
    return lambda scored: function(scored.risks, scored.threshold)


def _on_side(scored: Scored, positive: bool) -> float:
    risks = scored.risks
    is_there = (risks.risk >= scored.threshold) == positive
    return accuracy.one_row((risks.cases + risks.controls) * is_there)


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
    _ranking("c_index", "C", _SURVIVAL, _plain(discrimination.c_index), at_horizon=False),
    _ranking("c_index", "C", _ORDINAL, _plain(discrimination.ordinal_c_index)),
    _ranking("auc", "AUC", WITH_RISK, lambda s: s.risks.auc(), error=standard_errors.of_auc),
    _ranking("auc", "AUC", ("nominal",), _plain(discrimination.multiclass_auc)),
    Metric("rmse", "RMSE", WITH_MEAN, "low", _plain(accuracy.rmse), _POSITIVE, scale=LOG),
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
           calibration.calibration_slope, scale=IDENTITY, error=standard_errors.of_slope,
           at_horizon=False),
    Metric("calibration_intercept", "Calibration intercept", (*WITH_RISK, *WITH_MEAN), 0,
           calibration.calibration_intercept, scale=IDENTITY, error=standard_errors.of_intercept),
    Metric("observed_expected", "Observed / expected", (*WITH_RISK, "count"), 1,
           calibration.observed_expected, _POSITIVE, scale=LOG,
           error=standard_errors.of_observed_expected),
    Metric("ici", "ICI", WITH_RISK, "low", lambda s: s.calibration_errors.mean(), _SHARE,
           distance=True),
    Metric("e90", "E90", WITH_RISK, "low", lambda s: s.calibration_errors.quantile(0.9), _SHARE,
           distance=True, in_subgroups=False),
    Metric("sensitivity", "Sensitivity", WITH_RISK, "high",
           lambda s: s.risks.sensitivity(s.threshold), _SHARE,
           step=lambda s: accuracy.one_row(s.risks.cases)),
    Metric("specificity", "Specificity", WITH_RISK, "high",
           lambda s: s.risks.specificity(s.threshold), _SHARE,
           step=lambda s: accuracy.one_row(s.risks.controls)),
    Metric("ppv", "Positive predictive value", WITH_RISK, "high",
           _at_threshold(decisions.positive_predictive_value), _SHARE,
           step=lambda s: _on_side(s, True)),
    Metric("npv", "Negative predictive value", WITH_RISK, "high",
           _at_threshold(decisions.negative_predictive_value), _SHARE,
           step=lambda s: _on_side(s, False)),
    Metric("net_benefit", "Net benefit", WITH_RISK, "high", _at_threshold(decisions.net_benefit),
           _UP_TO_ONE),
    Metric("specificity_at_90", "Specificity at 90% sensitivity", WITH_RISK, "high",
           lambda s: s.risks.specificity_at(0.90), _SHARE, in_subgroups=False),
    Metric("specificity_at_95", "Specificity at 95% sensitivity", WITH_RISK, "high",
           lambda s: s.risks.specificity_at(0.95), _SHARE, in_subgroups=False),
    Metric("prediction_error", "Prediction error", WITH_RISK, "low",
           lambda s: s.risks.prediction_error(s.threshold), _SHARE, step=_any_row),
    Metric("prediction_error", "Prediction error", WITH_CATEGORIES, "low",
           _plain(accuracy.category_error), _SHARE, step=_any_row),
    Metric("ev_direct", "Explained variation, direct", _BINARY, "high",
           lambda s: s.risks.ev_direct(), _UP_TO_ONE, in_subgroups=False),
    Metric("ev_indirect", "Explained variation, indirect", _BINARY, "high",
           lambda s: s.risks.ev_indirect(), _UP_TO_ONE, in_subgroups=False),
)
# fmt: on


def metrics_for(family: Family) -> tuple[Metric, ...]:
    return _of_kind(family.kind)


@cache
def _of_kind(kind: str) -> tuple[Metric, ...]:
    return tuple(metric for metric in METRICS if kind in metric.kinds)
