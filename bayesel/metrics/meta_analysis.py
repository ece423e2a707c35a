"""Pooling the sites' figures, as `metafor::rma(method = "REML", test = "knha")` does."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, stdtrit

from bayesel.runtime import Array

GRID_POINTS = 100


@dataclass(frozen=True)
class Pooled:
    """The mean over all such sites, and the interval for the true figure at a new one.

    `tau` is the standard deviation of the sites' true figures, `i2` its square's share of the
    variance of a typical site's estimate, and `p_value` that of Cochran's Q.
    """

    estimate: float
    lower: float
    upper: float
    prediction_lower: float
    prediction_upper: float
    tau: float
    i2: float
    p_value: float


def random_effects(values: Array, errors: Array, level: float) -> Pooled:
    """Of two or more estimates, with their standard errors."""
    variances, freedom = errors**2, len(values) - 1
    between = _between(values, variances)
    weights = 1 / (variances + between)
    mean, squares = _mean_and_squares(values, weights)
    variance = squares / freedom / weights.sum()  # Hartung and Knapp's
    critical = stdtrit(freedom, (1 + level) / 2)
    margin, reach = critical * np.sqrt([variance, variance + between])
    typical = freedom / _trace(1 / variances)
    return Pooled(
        estimate=mean,
        lower=float(mean - margin),
        upper=float(mean + margin),
        prediction_lower=float(mean - reach),
        prediction_upper=float(mean + reach),
        tau=between**0.5,
        i2=between / (between + typical),
        p_value=float(chdtrc(freedom, _mean_and_squares(values, 1 / variances)[1])),
    )


def _mean_and_squares(values: Array, weights: Array) -> tuple[float, float]:
    mean = weights @ values / weights.sum()
    return float(mean), float(weights @ (values - mean) ** 2)


def _trace(weights: Array) -> float:
    return float(weights.sum() - weights @ weights / weights.sum())


def _between(values: Array, variances: Array) -> float:
    """The variance between sites. Its restricted likelihood may have several peaks."""

    def likelihood(between: float) -> float:
        weights = 1 / (variances + between)
        return np.log(weights).sum() - np.log(weights.sum()) - _mean_and_squares(values, weights)[1]

    def slope(between: float) -> float:
        weights = 1 / (variances + between)
        scaled = weights * (values - _mean_and_squares(values, weights)[0])
        return float(scaled @ scaled) - _trace(weights)

    least, most = 1e-4 * variances.min(), 10 * (np.ptp(values) ** 2 + variances.max())
    grid = np.append(0, np.geomspace(least, most, GRID_POINTS))
    rising = np.array([slope(point) > 0 for point in grid])
    turns = np.flatnonzero(rising[:-1] & ~rising[1:])
    peaks = [brentq(slope, grid[at], grid[at + 1], xtol=1e-8 * least) for at in turns]
    return float(max([0.0, *peaks], key=likelihood))
