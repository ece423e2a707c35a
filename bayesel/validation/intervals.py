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
SHIFTED = "location-shifted bootstrap"
SUBTRACTED = "bootstrap percentile of apparent - optimism"
SPREAD = "spread: quantiles over splits"
NONE = "none"
# The notes on a figure that is not its scheme's usual one.
OPTIMISTIC = "optimistic if its terms were chosen on these rows"
PLUS_632, OUT_OF_BAG = "the .632+ figure", "the out-of-bag figure"
# A count of none in n leaves room for 3 / n, which is two errors of this many steps.
STEPS_IN_DOUBT = 1.5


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


def spread(values: Array, level: float, kind: str = SPREAD) -> Estimates:
    return Estimates.of(values, *quantiles(values, level), kind)


def from_error(
    values: Array, error: Array, freedom: Array | float, level: float, kind: str
) -> Estimates:
    """Limits from Student's t, which with infinite `freedom` is the normal distribution."""
    centre, margin = mean(values), stats.t.ppf((1 + level) / 2, freedom) * error
    p_value = 2 * stats.t.sf(_share(np.abs(centre), error), freedom)
    return Estimates.of(values, centre - margin, centre + margin, kind, p_value)


def _variance_of_mean(values: Array, test_to_train: float) -> Array:
    count = (~np.isnan(values)).sum(axis=0)
    return variance(values) * (_share(np.ones(count.shape), count) + test_to_train)


def student(values: Array, level: float, test_to_train: float = 0.0) -> Estimates:
    """With `test_to_train`, Nadeau and Bengio's variance, for splits that share training rows."""
    error = np.sqrt(_variance_of_mean(values, test_to_train))
    count = (~np.isnan(values)).sum(axis=0)
    return from_error(values, error, count - 1, level, CORRECTED if test_to_train else ACROSS_SITES)


def cross_validated(
    values: Array,
    *,
    by_fold: Array,
    resampled: Array,
    unlike: Array,
    steps: Array,
    test_to_train: float,
    patients: int,
    level: float,
) -> Estimates:
    """The mean of `values`, with an error from the patients and from the models' training.

    `resampled` is resamples x repeats x the rest: the held-out predictions' scores on bootstrap
    samples of the patients. Those take the models as fixed, yet each patient trained the others'
    models. That adds at most as much variance again, as for a degenerate U-statistic. Two repeats
    differ by a part `test_to_train` of this training noise, which gives its size. It is taken as
    no less than Nadeau and Bengio's allowance.

    The final model may also be `unlike` the folds' models, as when its penalty is lighter or it
    keeps no term. That is their difference in score on the same rows, and counts as an error.

    A metric with `steps` counts rows on either side of a cut. A model can move a whole fold across
    that, which only the scores `by_fold` show, and a count of none has no variance to resample.
    """
    fixed = variance(resampled.reshape(-1, *resampled.shape[2:]))
    training = fixed
    if resampled.shape[1] > 1:
        between = mean((resampled[:, 0] - resampled[:, 1]) ** 2) / 2
        training = np.fmin(fixed, np.fmax(between / test_to_train, fixed * test_to_train))
    counted = np.fmax(fixed, _variance_of_mean(by_fold, test_to_train))
    counted += (STEPS_IN_DOUBT * steps) ** 2
    total = np.where(np.isnan(steps), fixed + training, counted) + unlike**2
    error = np.sqrt(total)
    return from_error(values, error, min(patients, len(resampled)) - 1, level, PATIENTS)


def percentile(value: Array, resampled: Array, level: float) -> Estimates:
    """`value` is of one split. It has no limits where it is undefined in most resamples."""
    usable = ~np.isnan(value) & (np.isnan(resampled).mean(axis=0) <= 0.5)
    limits = quantiles(np.where(usable, resampled, np.nan), level)
    return Estimates.of(value, *limits, BOOTSTRAP)


def corrected(apparent: Array, developed: Array, validated: Array, level: float) -> Estimates:
    """Harrell's corrected figure, with the developed figures' interval moved to centre on it.

    A fit forces some developed figures, such as a calibration slope of 1 or a forest's AUC of 1,
    and that interval would have no width. Wherever the validated figure varies more than the
    developed one, the limits are therefore those of apparent - optimism.
    """
    each = apparent - (developed - validated)
    known = np.where(np.isnan(each), np.nan, developed)
    shifted = Estimates.of(each, *quantiles(known - mean(known) + mean(each), level), SHIFTED)
    subtracted = spread(each, level, SUBTRACTED)
    return shifted.unless(variance(validated) > variance(developed), subtracted)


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
