"""Wald, score and likelihood-ratio tests of whole terms, on a batch of fits.

Where the dispersion is estimated, the Wald and score tests are both the partial F test.
Every statistic is divided by its term's design effect.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc, gammaln

from bayesel.fitting import quadratic
from bayesel.fitting.bounds import loss_limits
from bayesel.fitting.linalg import ALIASED
from bayesel.fitting.resampled import Fits, Resampled, batches
from bayesel.runtime import Array

# Limits are widened by this, relatively and absolutely, since no fit is at its exact maximum.
SLACK = 1e-4


@dataclass(frozen=True, eq=False)
class Forms:
    """Fits x terms: twice the quadratic estimate of a change in the objective, and its df."""

    statistic: Array
    df: Array

    @classmethod
    def empty(cls, fits: Fits) -> "Forms":
        return cls(np.zeros(fits.held.shape), np.zeros(fits.held.shape))


def wald_forms(batch: Resampled, fits: Fits, wanted: Array) -> Forms:
    """For the held terms that `wanted` marks."""
    return Forms(*quadratic.wald(fits.theta, fits.inverse_factor, batch.edges, wanted))


def score_forms(batch: Resampled, fits: Fits, wanted: Array) -> Forms:
    """For the absent terms that `wanted` marks."""
    null = np.diagonal(batch.null_information, axis1=1, axis2=2)[fits.members]
    derivatives = fits.gradient, fits.information, fits.inverse_factor
    return Forms(*quadratic.score(*derivatives, ALIASED * np.maximum(null, 1), batch.edges, wanted))


def log_p_value(statistic: Array, df: Array, residual_df: Array) -> Array:
    """Chi-square, or F where `residual_df` is finite. It keeps its order where p underflows."""
    tested, finite = df > 0, np.isfinite(residual_df)
    df, statistic = np.maximum(df, 1), np.maximum(statistic, 0) * tested
    if finite.any():
        residual_df = np.maximum(residual_df, 1)
        p_value = fdtrc(df, residual_df, statistic / df)
        statistic = residual_df * np.log1p(statistic / residual_df)
    else:
        p_value = chdtrc(df, statistic)
    logs = np.log(np.maximum(p_value, 1e-300))
    far = p_value < 1e-300
    half, shape = statistic[far] / 2, df[far] / 2
    logs[far] = np.minimum(logs[far], (shape - 1) * np.log(half) - half - gammaln(shape))
    return logs


def _tested(batch: Resampled, fits: Fits, forms: Forms, wanted: Array, adding: bool) -> Array:
    """The dispersion comes from the larger of the two models."""
    likelihood, (rows, terms) = batch.likelihood, np.nonzero(wanted)
    statistic, df, members = forms.statistic[wanted], forms.df[wanted], fits.members[rows]
    size = fits.free.sum(axis=1)[rows] + adding * df
    pearson = likelihood.pearson(fits.theta, fits.value, fits.members)[rows] - adding * statistic
    dispersion = likelihood.dispersion(pearson, size, members)
    # An exact fit leaves only rounding error, which must not be tested against itself.
    statistic = statistic / np.maximum(dispersion, 1e-12 * likelihood.unit)
    statistic /= batch.term_means(batch.effects)[terms]
    logs = np.full(wanted.shape, np.nan)
    logs[wanted] = log_p_value(statistic, df, likelihood.residual_df(size, members))
    return logs


def score_test(batch: Resampled, fits: Fits, wanted: Array) -> Array:
    """Log p-values, fits x terms, with NaN where none is wanted."""
    return _tested(batch, fits, score_forms(batch, fits, wanted), wanted, adding=True)


def wald_test(batch: Resampled, fits: Fits, wanted: Array) -> Array:
    return _tested(batch, fits, wald_forms(batch, fits, wanted), wanted, adding=False)


def _ratio(batch: Resampled, fits: Fits, rows: Array, values: Array) -> Array:
    """Twice the log-likelihood by which these fits exceed others with these objectives."""
    log_likelihood, members = batch.likelihood.log_likelihood, fits.members[rows]
    return 2 * (log_likelihood(fits.value[rows], members) - log_likelihood(values, members))


def removal_limits(batch: Resampled, fits: Fits, wanted: Array) -> Array:
    """3 x fits x terms: each held term's least, likely and greatest likelihood ratio statistic."""
    rows, wald = np.nonzero(wanted)[0], wald_forms(batch, fits, wanted).statistic[wanted]
    bound = batch.likelihood.self_concordance(fits.inverse_factor)
    least, most = loss_limits(wald, np.where(fits.diverged.any(axis=1), np.inf, bound)[rows])
    margin = SLACK * batch.likelihood.unit
    losses = least * (1 - SLACK) - margin, wald / 2, most * (1 + SLACK) + margin
    limits = np.full((3, *wanted.shape), np.inf)
    limits[:, wanted] = [_ratio(batch, fits, rows, fits.value[rows] - loss) for loss in losses]
    return limits


def entry_estimates(batch: Resampled, fits: Fits, wanted: Array) -> Forms:
    """Each absent term's likely likelihood ratio statistic, from its score test."""
    forms, rows = score_forms(batch, fits, wanted), np.nonzero(wanted)[0]
    values = fits.value[rows] + forms.statistic[wanted] / 2
    forms.statistic[wanted] = -_ratio(batch, fits, rows, values)
    return forms


def ratio_forms(batch: Resampled, fits: Fits, wanted: Array) -> Forms:
    """Twice the log-likelihood between each fit and that fit with a term added or removed."""
    forms, (rows, terms) = Forms.empty(fits), np.nonzero(wanted)
    free = batch.free(fits.members[rows], fits.toggled(rows, terms))
    values = np.empty(len(rows))
    for part in batches(len(rows), batch.design, batch.family):
        values[part] = batch.solve(fits, rows[part], free[part]).value
    forms.statistic[wanted] = np.abs(_ratio(batch, fits, rows, values))
    forms.df[wanted] = np.abs(fits.free.sum(axis=1)[rows] - free.sum(axis=1))
    return forms


def ratio_test(batch: Resampled, fits: Fits, wanted: Array) -> Array:
    forms, logs = ratio_forms(batch, fits, wanted), np.full(wanted.shape, np.nan)
    statistic = forms.statistic / batch.term_means(batch.effects)
    logs[wanted] = log_p_value(statistic[wanted], forms.df[wanted], np.array(np.inf))
    return logs
