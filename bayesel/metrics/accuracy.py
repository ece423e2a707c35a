"""How close predictions come to what happened."""

import numpy as np

from bayesel.families import Outcome
from bayesel.fitting.prediction import Prediction


def log_score(outcome: Outcome, prediction: Prediction) -> float:
    """The mean log predictive density."""
    if prediction.log_density is None:
        return np.nan
    return float(np.average(prediction.log_density, weights=outcome.weights))


def brier(outcome: Outcome, prediction: Prediction) -> float:
    risk, share = prediction.mean, outcome.y
    squares = share * (1 - risk) ** 2 + (1 - share) * risk**2
    return float(np.average(squares, weights=outcome.weights * outcome.trials))


def rmse(outcome: Outcome, prediction: Prediction) -> float:
    return float(np.average((outcome.y - prediction.mean) ** 2, weights=outcome.weights) ** 0.5)


def r2(outcome: Outcome, prediction: Prediction) -> float:
    """Against the mean of the rows being scored."""
    centre = np.average(outcome.y, weights=outcome.weights)
    total = np.average((outcome.y - centre) ** 2, weights=outcome.weights)
    return float(1 - rmse(outcome, prediction) ** 2 / total) if total else np.nan
