"""How close predicted numbers and categories come to what happened."""

import numpy as np

from bayesel.families import Outcome
from bayesel.fitting.prediction import Prediction
from bayesel.metrics.risks import SMALLEST_RISK, ratio
from bayesel.runtime import Array


def _mean(outcome: Outcome, values: Array) -> float:
    return ratio(float(outcome.weights @ values), outcome.weights.sum())


def one_row(weights: Array) -> float:
    """The share of these weights that a typical row holds: 1 over Kish's effective size."""
    return ratio(float(weights @ weights), weights.sum() ** 2)


def log_score(outcome: Outcome, prediction: Prediction) -> float:
    """The mean log predictive density. A model that predicts only a mean has none."""
    return np.nan if prediction.log_density is None else _mean(outcome, prediction.log_density)


def rmse(outcome: Outcome, prediction: Prediction) -> float:
    return _mean(outcome, (outcome.y - prediction.mean) ** 2) ** 0.5


def mae(outcome: Outcome, prediction: Prediction) -> float:
    return _mean(outcome, np.abs(outcome.y - prediction.mean))


def r2(outcome: Outcome, prediction: Prediction) -> float:
    """Against the mean of the rows being scored."""
    if not np.ptp(outcome.y):
        return np.nan
    total = _mean(outcome, (outcome.y - _mean(outcome, outcome.y)) ** 2)
    return 1 - rmse(outcome, prediction) ** 2 / total


def _happened(outcome: Outcome, prediction: Prediction) -> Array:
    return outcome.y[:, None] == np.arange(prediction.mean.shape[1])


def category_log_score(outcome: Outcome, prediction: Prediction) -> float:
    chance = prediction.mean[_happened(outcome, prediction)]
    return _mean(outcome, np.log(np.maximum(chance, SMALLEST_RISK)))


def category_brier(outcome: Outcome, prediction: Prediction) -> float:
    """Half the sum over categories, which for two is the binary Brier score."""
    gaps = _happened(outcome, prediction) - prediction.mean
    return _mean(outcome, (gaps**2).sum(axis=1)) / 2


def ranked_probability_score(outcome: Outcome, prediction: Prediction) -> float:
    """The mean Brier score over the ways to cut the ordered categories in two."""
    gaps = (_happened(outcome, prediction) - prediction.mean).cumsum(axis=1)[:, :-1]
    return _mean(outcome, (gaps**2).mean(axis=1))


def category_error(outcome: Outcome, prediction: Prediction) -> float:
    """The share of rows whose likeliest category is not theirs."""
    return _mean(outcome, prediction.mean.argmax(axis=1) != outcome.y)
