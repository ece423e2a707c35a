"""Whether predictions are too extreme (slope) or too high or low overall (intercept).

A slope has no value when the predictions are constant, or separate the outcome perfectly.
"""

import numpy as np
from numba import njit
from scipy.optimize import brentq

from bayesel.families import Family, Likelihood, Outcome
from bayesel.families.links import clipped_logit
from bayesel.fitting.newton import maximise
from bayesel.metrics.censoring_weights import described_weights
from bayesel.metrics.risks import ratio
from bayesel.metrics.scored import Scored
from bayesel.runtime import Array


def calibration_slope(scored: Scored) -> float:
    """The coefficient of the linear predictor when the outcome is regressed on it."""
    family, outcome, prediction = scored.family, scored.outcome, scored.prediction
    linear = family.calibration_predictor(prediction.mean, prediction.index, outcome.offset)
    if scored.folds is not None:
        linear = _levelled(linear, scored.folds, outcome.weights * outcome.trials)
    if family.is_binary:
        return _recalibrate(linear, scored.risks.cases, scored.risks.controls, True)
    fit = fit_slope(family, outcome, linear)
    return np.nan if fit is None else float(fit[1][0, -1] / linear.std())


def _levelled(linear: Array, folds: Array, weights: Array) -> Array:
    """With the same mean in every fold.

    A fold of high outcomes leaves low ones to train on, so the folds' levels alone would give a
    weak model a negative slope. A survival model's level is arbitrary besides.
    """
    folds = np.unique(folds, return_inverse=True)[1]
    levels = np.bincount(folds, weights * linear) / np.bincount(folds, weights)
    return linear - levels[folds] + levels.mean()


def fit_slope(family: Family, outcome: Outcome, linear: Array) -> tuple[Likelihood, Array] | None:
    """The regression on the standardised predictor, and its maximum if it has one."""
    spread = linear.std()
    if spread <= 1e-9 * np.abs(linear).max() or not all(family.class_counts(outcome).values()):
        return None
    likelihood = family.calibration_likelihood(outcome).on(
        (linear - linear.mean())[:, None] / spread
    )
    start = likelihood.start()
    fit = maximise(likelihood, start, tolerance=1e-13)
    before, after = likelihood.information(np.vstack([start, fit.theta]))
    if not fit.converged[0] or not np.linalg.det(after) > 1e-9 * np.linalg.det(before) > 0:
        return None
    return likelihood, fit.theta


def calibration_intercept(scored: Scored) -> float:
    """The shift on the link scale that would make the predictions right on average."""
    family, outcome, mean = scored.family, scored.outcome, scored.prediction.mean
    if family.is_binary:
        return _recalibrate(clipped_logit(mean), scored.risks.cases, scored.risks.controls, False)
    if family.predicts_mean:
        means = np.average([outcome.y, mean], weights=outcome.weights, axis=1)
        happened, expected = family.link(means)
        return float(happened - expected) if means.min() > family.least_mean else np.nan
    observed, linear = scored.risks.observed, family.link(mean)
    weights = described_weights(outcome, scored.prediction.time)
    if not 0 < observed < 1:
        return np.nan

    shares = weights / weights.sum()

    def excess(shift: float) -> float:
        return shares @ family.link.inverse(linear + shift) - observed

    target = float(family.link(np.array(observed)))
    return brentq(excess, target - linear.max() - 1, target - linear.min() + 1)


def observed_expected(scored: Scored) -> float:
    """What happened over what was predicted. For survival, the Aalen-Johansen risk happened."""
    outcome = scored.outcome
    weights = described_weights(outcome, scored.prediction.time) * outcome.trials
    if scored.family.needs_time:
        return ratio(scored.risks.observed * weights.sum(), weights @ scored.prediction.mean)
    return ratio(weights @ outcome.y, weights @ scored.prediction.mean)


@njit(cache=True, error_model="numpy")
def _recalibrate(logit, cases, controls, with_slope):  # type: ignore[no-untyped-def]
    """Logistic regression on the logit: its slope, or else its intercept with the slope at 1.

    A bootstrap needs six of these for each fit, and the batch solver is slow on a batch of one:
    0.29 ms for a slope on 500 rows, against 0.05 ms here. With it, the optimism correction of
    `Full` and `Stepwise` on those rows took 29% longer.
    """
    events = others = centre = 0.0
    low_case = low_control = np.inf
    high_case = high_control = -np.inf
    for row in range(len(logit)):
        events, others = events + cases[row], others + controls[row]
        centre += (cases[row] + controls[row]) * logit[row]
        if cases[row] > 0:
            low_case, high_case = min(low_case, logit[row]), max(high_case, logit[row])
        if controls[row] > 0:
            low_control, high_control = min(low_control, logit[row]), max(high_control, logit[row])
    overlap = min(high_case - low_control, high_control - low_case)
    if not (events > 0 and others > 0) or (with_slope and overlap <= 1e-9):
        return np.nan
    centre /= events + others
    reach = max(max(high_case, high_control) - centre, centre - min(low_case, low_control))
    a, b = np.log(events / others), 0.0 if with_slope and reach > 10 else 1.0
    best, gain, step_a, step_b = -np.inf, 0.0, 0.0, 0.0
    for _ in range(500):
        value = score_a = score_b = aa = ab = bb = 0.0
        for row in range(len(logit)):
            x, weight = logit[row] - centre, cases[row] + controls[row]
            linear = a + b * x
            odds = np.exp(-abs(linear))
            rarer, surprises = odds / (1 + odds), controls[row] if linear > 0 else cases[row]
            value -= surprises * abs(linear) + weight * np.log1p(odds)
            residual = (weight * rarer - surprises) * (1 if linear > 0 else -1)
            variance = weight * rarer * (1 - rarer)
            score_a, score_b = score_a + residual, score_b + residual * x
            aa, ab, bb = aa + variance, ab + variance * x, bb + variance * x**2
        if value < best + 1e-4 * gain - 1e-12 * abs(best):
            gain, step_a, step_b = gain / 2, step_a / 2, step_b / 2
            a, b = a - step_a, b - step_b
            continue
        best = value
        step_b = (score_b - ab / aa * score_a) / (bb - ab**2 / aa) if with_slope else 0.0
        step_a = (score_a - ab * step_b) / aa
        if abs(step_a) + abs(step_b) < 1e-6 * (1 + abs(b)):
            return b + step_b if with_slope else a + step_a - centre
        # Where the risks are near 0 or 1 there is no curvature, and Newton's step is far too long.
        shrink = max(1.0, abs(step_a) / (5 + abs(a)), abs(step_b) / (1 + abs(b)))
        step_a, step_b = step_a / shrink, step_b / shrink
        a, b, gain = a + step_a, b + step_b, score_a * step_a + score_b * step_b
    return np.nan
