"""Whether predictions are too extreme (slope) or too high or low overall (intercept)."""

from dataclasses import replace

import numpy as np

from bayesel.families import Family, Outcome
from bayesel.fitting.newton import maximise
from bayesel.fitting.prediction import Prediction


def calibration_slope(family: Family, outcome: Outcome, prediction: Prediction) -> float:
    """The coefficient of the linear predictor when the outcome is regressed on it.

    It has no value when the predictions are constant, or separate the outcome perfectly.
    """
    if family.has_likelihood_per_row:
        # With the offset inside the predictor, a model of no terms would seem to have a slope.
        linear = family.link(prediction.mean) - outcome.offset
    else:
        linear = prediction.index
    spread = linear.std()
    if spread <= 1e-9 * np.abs(linear).max() or not all(family.class_counts(outcome).values()):
        return np.nan
    likelihood = family.likelihood(outcome).on(((linear - linear.mean()) / spread)[:, None])
    start = likelihood.start()
    fit = maximise(likelihood, start, tolerance=1e-13)
    curvature = likelihood.information(np.vstack([start, fit.theta]))
    if not np.linalg.det(curvature[1]) > 1e-9 * np.linalg.det(curvature[0]):
        return np.nan
    return float(fit.theta[0, -1] / spread)


def calibration_intercept(family: Family, outcome: Outcome, prediction: Prediction) -> float:
    """The shift on the link scale that would make the predictions right on average."""
    if not all(family.class_counts(outcome).values()):
        return np.nan
    linear = family.link(prediction.mean)
    likelihood = family.likelihood(replace(outcome, offset=linear)).on(np.empty((len(linear), 0)))
    start = likelihood.start()
    start[0, 0] = 0
    return float(maximise(likelihood, start, tolerance=1e-13).theta[0, 0])
