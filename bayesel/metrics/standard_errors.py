"""The textbook standard errors of a fixed model's figures, for independent patients.

Each is NaN for an outcome that it does not suit, and the bootstrap then takes its place.
"""

import numpy as np

from bayesel.families.links import clipped_logit, expit
from bayesel.metrics import calibration
from bayesel.metrics.delong import delong_covariance
from bayesel.metrics.scored import Scored


def _is_yes_or_no(scored: Scored) -> bool:
    """Events among a row's trials may be overdispersed."""
    return scored.family.is_binary and bool((scored.outcome.trials == 1).all())


def of_auc(scored: Scored) -> float:
    if not _is_yes_or_no(scored):
        return np.nan
    return float(np.sqrt(delong_covariance([scored.risks])[0, 0]))


def of_slope(scored: Scored) -> float:
    if not (_is_yes_or_no(scored) or scored.family.needs_time):
        return np.nan
    family, outcome, prediction = scored.family, scored.outcome, scored.prediction
    linear = family.calibration_predictor(prediction.mean, prediction.index, outcome.offset)
    if (fit := calibration.fit_slope(family, outcome, linear)) is None:
        return np.nan
    likelihood, theta = fit
    covariance = np.linalg.inv(likelihood.information(theta)[0])
    if (meat := likelihood.robust_meat(theta)) is not None:
        covariance = covariance @ meat @ covariance
    return float(np.sqrt(covariance[-1, -1]) / linear.std())


def of_intercept(scored: Scored) -> float:
    if not _is_yes_or_no(scored) or np.isnan(shift := calibration.calibration_intercept(scored)):
        return np.nan
    risk = expit(clipped_logit(scored.prediction.mean) + shift)
    return float(scored.outcome.weights @ (risk * (1 - risk))) ** -0.5


def of_observed_expected(scored: Scored) -> float:
    """With the expected count taken as known, as by Debray and others (2017)."""
    if not _is_yes_or_no(scored) or not (events := scored.risks.totals[0]):
        return np.nan
    return calibration.observed_expected(scored) * ((1 - scored.risks.observed) / events) ** 0.5
