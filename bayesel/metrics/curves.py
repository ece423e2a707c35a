"""ROC, decision and calibration curves, on grids that can be averaged and hold no patient."""

from itertools import count, takewhile

import numpy as np
from scipy.stats import norm

from bayesel.metrics.risks import Risks
from bayesel.runtime import Array

FALSE_POSITIVE_RATES = np.arange(101) / 100
# A decision curve reaches the risk whose odds are this many times the event's.
DECISION_ODDS = 5
CALIBRATION_POINTS = 30
SPAN = 0.75


def roc_curve(risks: Risks) -> Array:
    """The best sensitivity at each of `FALSE_POSITIVE_RATES`. Tied risks make a slanting line."""
    _, cases, controls = risks.ordered
    if not (cases[-1] and controls[-1]):
        return FALSE_POSITIVE_RATES * np.nan
    return np.interp(FALSE_POSITIVE_RATES + 1e-14, controls / controls[-1], cases / cases[-1])


def decision_thresholds(rate: float, threshold: float) -> Array:
    """99 risks in round steps, which cover the `threshold` and those that suit this event rate."""
    odds = DECISION_ODDS * rate
    reach = max(odds / (odds + 1 - rate), threshold)
    steps = (digit * 10**power for power in count(2) for digit in (1, 2, 5))
    *_, per_unit = 100, *takewhile(lambda per_unit: 99 / per_unit >= reach, steps)
    return np.arange(1, 100) / per_unit


def net_benefit(risks: Risks, thresholds: Array) -> Array:
    """2 x thresholds: of treating those whose risk reaches the threshold, and of treating all."""
    odds, total = thresholds / (1 - thresholds), sum(risks.totals) or np.nan
    choices = (risks.positives(thresholds), risks.totals)
    return np.array([(true - odds * false) / total for true, false in choices])


def net_benefit_errors(risks: Risks, thresholds: Array, groups: Array, copies: Array) -> Array:
    """Each threshold's standard error. A group's rows are one observation, unless its `copies`
    count several patients. Censoring weights are taken as known, which overstates it a little.
    """
    size, weights = len(copies), risks.cases + risks.controls
    shares = np.bincount(groups, weights, size) / weights.sum()
    # From the highest threshold down, each step makes positives of some further rows.
    reached = np.searchsorted(thresholds, risks.risk, "right")
    order = np.argsort(reached, kind="stable")
    steps = np.split(order, np.searchsorted(reached[order], np.arange(len(thresholds)) + 1))[1:]
    true, false, errors = np.zeros(size), np.zeros(size), []
    for threshold, rows in zip(thresholds[::-1], steps[::-1], strict=True):
        true += np.bincount(groups[rows], risks.cases[rows], size)
        false += np.bincount(groups[rows], risks.controls[rows], size)
        gains = (true - false * threshold / (1 - threshold)) / weights.sum()
        errors.append(np.sqrt((gains - shares * gains.sum()) ** 2 @ (1 / copies)))
    return np.array(errors[::-1])


def calibration_curve(
    predicted: Array, observed: Array, weights: Array, groups: Array, level: float
) -> dict[str, Array]:
    """A local linear smooth with tricube weights, over the central 98% of the predictions.

    The pointwise limits treat the rows of a group, such as one patient's predictions in several
    repeats, as one observation.
    """
    shares = (np.arange(50) + 0.5) / 50
    quantiles = np.quantile(predicted, shares, weights=weights, method="inverted_cdf")
    least, most = quantiles[0], quantiles[-1]
    varies = most - least > 1e-9 * abs(most)
    grid = np.linspace(least, most, CALIBRATION_POINTS if varies else 1)
    smooth, error = np.empty((2, len(grid)))
    for index, point in enumerate(grid):
        distances = np.abs(quantiles - point)
        width = max(1.001 * np.quantile(distances, SPAN), (most - least) / 10) if varies else np.inf
        gaps = (predicted - point) / width
        kernel = np.maximum(1 - np.abs(gaps) * gaps * gaps, 0)
        kernel *= kernel * kernel * weights
        kernel /= kernel.sum()
        centre = kernel @ gaps
        gaps -= centre
        spread = kernel @ gaps**2
        tilt = gaps / spread if spread > 1e-12 else np.zeros_like(gaps)
        leverage = kernel * (1 - centre * tilt)
        smooth[index] = leverage @ observed
        residuals = observed - kernel @ observed - (kernel * tilt) @ observed * gaps
        error[index] = np.linalg.norm(np.bincount(groups, leverage * residuals))
    margin = norm.ppf((1 + level) / 2) * error
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, predicted)
    return {
        "predicted": grid,
        "observed": smooth,
        "lower": smooth - margin,
        "upper": smooth + margin,
        "share": np.bincount(nearest, weights, len(grid)) / weights.sum(),
    }
