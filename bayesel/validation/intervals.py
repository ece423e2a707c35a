"""Estimates with limits. Splits run along the first axis, and NaN marks an undefined value."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from bayesel.runtime import Array

CORRECTED = "corrected resampled t"
PATIENTS = "t from resampled patients"
ACROSS_SITES = "t across sites"
DELONG = "DeLong"
BOOTSTRAP = "bootstrap percentile"
WALD = "Wald"
BOOTSTRAP_ERROR = "normal, with a bootstrap error"
SHIFTED = "location-shifted bootstrap"
SUBTRACTED = "bootstrap percentile of apparent - optimism"
SPREAD = "spread: quantiles over splits"
NONE = "none"
# Of 0, 0.5, 1 and 1.5, the least that kept lower limits above the truth in at most 3% of cohorts.
NOISE_TIMES = 1.5
# The notes on a figure that is not its scheme's usual one.
OPTIMISTIC = "optimistic if its terms were chosen on these rows"
PLUS_632, OUT_OF_BAG = "the .632+ figure", "the out-of-bag figure"


def is_spread(kind: str) -> bool:
    """Whether limits of this kind are no confidence interval."""
    return kind.startswith("spread")


@dataclass(eq=False)
class Estimates:
    """Arrays of one shape. `interval` says what the limits are."""

    estimate: Array
    lower: Array
    upper: Array
    interval: Array
    splits: Array
    undefined: Array
    p_value: Array

    @classmethod
    def of(
        cls, values: Array, lower: Array, upper: Array, interval: str, p_value: Array | None = None
    ) -> "Estimates":
        """The mean of the defined values, with these limits."""
        estimate = mean(values)
        return cls(
            estimate,
            lower,
            upper,
            np.full(estimate.shape, interval, object),
            np.full(estimate.shape, len(values)),
            np.isnan(values).sum(axis=0),
            np.full(estimate.shape, np.nan) if p_value is None else p_value,
        )

    def unless(self, condition: Array, other: "Estimates") -> "Estimates":
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return Estimates(*(np.where(condition, theirs, ours) for theirs, ours in pairs))


def _share(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, np.nan)


def mean(values: Array) -> Array:
    # A running sum adds in one order whatever the array's shape, so that no method's last digit
    # depends on how many others there are.
    padded = np.concatenate([np.zeros((1, *values.shape[1:])), values])
    return _share(np.nancumsum(padded, axis=0)[-1], (~np.isnan(values)).sum(axis=0))


def variance(values: Array) -> Array:
    count = (~np.isnan(values)).sum(axis=0)
    return mean((values - mean(values)) ** 2) * _share(count, count - 1)


def quantiles(values: Array, level: float) -> tuple[Array, Array]:
    if not len(values):
        return mean(values), mean(values)
    enough = (~np.isnan(values)).sum(axis=0) > 1
    tails = np.nanquantile(np.where(enough, values, 0), [(1 - level) / 2, (1 + level) / 2], axis=0)
    return np.where(enough, tails[0], np.nan), np.where(enough, tails[1], np.nan)


def percentiles(
    values: Array, resampled: Array, level: float, is_distance: Array
) -> tuple[Array, Array]:
    """The bootstrap's limits for `values`. One that most resamples leave undefined has none."""
    usable = ~np.isnan(values) & (np.isnan(resampled).mean(axis=0) <= 0.5)
    lower, upper = quantiles(np.where(usable, resampled, np.nan), level)
    return np.where(is_distance, less_noise(lower, values, resampled), lower), upper


def expanded_quantiles(values: Array, level: float, sizes: Array) -> Array:
    """2 x contrasts x columns: `quantiles`, `expanded` for each column's size."""
    limits = np.empty((2, *values.shape[1:]))
    for size in np.unique(sizes):
        limits[..., sizes == size] = quantiles(values[..., sizes == size], expanded(level, size))
    return limits


def expanded(level: float, size: float) -> float:
    """The level whose percentiles are as wide as a t interval from so few (Hesterberg 2015)."""
    if not 1 < size < np.inf:
        return level
    reach = stats.t.ppf((1 + level) / 2, size - 1) * np.sqrt(size / (size - 1))
    return float(2 * stats.norm.cdf(reach) - 1)


def past_all_or_none(limits: Array, shares: Array, steps: Array, level: float) -> Array:
    """Every resample repeats a share of 0 or 1, so it gets Clopper and Pearson's limit instead.

    `steps` is 1 over the number that a share is of, or NaN for a figure that is no such share.
    """
    least, is_counted = ((1 - level) / 2) ** steps, steps > 0
    lower = np.where(is_counted & np.isclose(shares, 1), least, limits[0])
    return np.array([lower, np.where(is_counted & np.isclose(shares, 0), 1 - least, limits[1])])


def less_noise(lower: Array, values: Array, resampled: Array) -> Array:
    """The lower limit of a distance, which could otherwise never reach a true distance of 0.

    Noise adds to a distance in quadrature: once in the sample, and once more in a resample.
    """
    noise = np.maximum(mean(resampled**2) - values**2, variance(resampled))
    return np.sqrt(np.maximum(np.minimum(lower, values).clip(0) ** 2 - NOISE_TIMES * noise, 0))


def spread(values: Array, level: float, kind: str = SPREAD) -> Estimates:
    return Estimates.of(values, *quantiles(values, level), kind)


def from_error(
    values: Array, error: Array, freedom: Array | float, level: float, kind: str
) -> Estimates:
    """Limits from Student's t, which with infinite `freedom` is the normal distribution."""
    centre, margin = mean(values), stats.t.ppf((1 + level) / 2, freedom) * error
    p_value = 2 * stats.t.sf(_share(np.abs(centre), error), freedom)
    return Estimates.of(values, centre - margin, centre + margin, kind, p_value)


def variance_of_mean(values: Array, test_to_train: float) -> Array:
    count = (~np.isnan(values)).sum(axis=0)
    return variance(values) * (_share(np.ones(count.shape), count) + test_to_train)


def student(values: Array, level: float, test_to_train: float = 0.0) -> Estimates:
    """With `test_to_train`, Nadeau and Bengio's variance, for splits that share training rows."""
    error = np.sqrt(variance_of_mean(values, test_to_train))
    count = (~np.isnan(values)).sum(axis=0)
    return from_error(values, error, count - 1, level, CORRECTED if test_to_train else ACROSS_SITES)


def weighted_student(values: Array, weights: Array, level: float) -> Estimates:
    """A weighted mean of independent values. With equal weights this is `student`.

    A value's variance may fall with its weight or not, so the larger of the two errors is taken.
    """
    known = ~np.isnan(values)
    count, weights = known.sum(axis=0), weights * known
    shares = _share(weights, weights.sum(axis=0))
    centre = np.where(count > 0, np.nansum(shares * values, axis=0), np.nan)
    squares = shares * (values - centre) ** 2
    falling = _share(np.nansum(squares, axis=0), count - 1)
    robust = np.nansum(_share(shares * squares, 1 - shares), axis=0)
    error, centres = np.sqrt(np.maximum(falling, robust)), np.where(known, centre, np.nan)
    return from_error(centres, error, count - 1, level, ACROSS_SITES)


def blend_632(
    apparent: Array, out_of_bag: Array, no_information: Array, higher_is_better: Array
) -> tuple[Array, Array]:
    """Efron and Tibshirani's .632+, as an offset and a weight for the out-of-bag figures."""
    sign, average = np.where(higher_is_better, -1, 1), mean(out_of_bag)
    own, worst = sign * apparent, sign * no_information
    held_out = np.minimum(sign * average, worst)
    overfit = np.where((held_out > own) & (worst > own), _share(held_out - own, worst - own), 0)
    weight = 0.632 / (1 - 0.368 * overfit)
    estimate = 0.368 * apparent + 0.632 * average
    estimate += sign * (held_out - own) * 0.368 * weight * overfit
    return estimate - weight * average, weight
