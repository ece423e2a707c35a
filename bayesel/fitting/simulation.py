"""New outcomes from a fitted model: simulated, or as an interval."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import chdtri, ndtr, ndtri

from bayesel.data.columns import complete_numbers
from bayesel.data.findings import refuse_rows
from bayesel.design.review import encode_new_rows
from bayesel.errors import DataError
from bayesel.families import Family, Outcome
from bayesel.families.links import LOG
from bayesel.families.products import spans
from bayesel.fitting.model import LinearModel
from bayesel.fitting.new_groups import new_group_shifts, new_group_variance
from bayesel.fitting.noise import LEAST_MEAN, evenly
from bayesel.fitting.summary import tails
from bayesel.runtime import Array

USUAL_DRAWS = 1000  # from a model that has none of its own
MIXED_DRAWS = 100
# Gauss-Hermite nodes would be too far apart where eta is far less sure than the noise is small.
SCORES = np.linspace(-4.5, 4.5, 61)
MANY_DF = 100
CELLS_AT_ONCE = 2**20
CLOSE = 1e-4  # in probability. Within that a distribution function is all but straight.


def simulate(
    model: LinearModel, table: pd.DataFrame, draws: int | None, random: np.random.Generator
) -> Array:
    """Draws x rows. The rows of one draw share its coefficients."""
    outcome, family = _unknown_outcome(model, table), model.family
    count = draws or (len(model.base) if len(model.base) > 1 else USUAL_DRAWS)
    inflation = np.ones(count)
    if len(model.base) == 1:
        inflation = _inflation(model, random.normal(size=count))
        factor = _factor(model)
        steps = random.normal(size=(count, len(factor))) @ factor
        model = _moved(model, steps * np.sqrt(inflation)[:, None])
    chosen = evenly(len(model.base), count)
    base, parts = model.base[chosen], [np.empty((count, 0), int)]
    of_new_groups = new_group_shifts(model, table, chosen, random)
    for rows in spans(len(table), max(count, len(model.base)), cells=CELLS_AT_ONCE):
        some, own = table.iloc[rows], outcome.take(np.arange(rows.start, rows.stop))
        eta = model.eta_draws(some)[chosen] + of_new_groups[:, rows, None]
        least = family.least_eta(eta, base)
        gaps, shift, covariance = _hidden_by_gaps(model, some)
        variances, axes = np.linalg.eigh(covariance)
        noise = random.normal(size=(count, *variances.shape)) * np.sqrt(variances.clip(0))
        eta[:, gaps] += shift[:, None] + np.einsum("rij,drj->dri", axes, noise)
        if family.dispersion(base) is None:
            eta += np.sqrt(model.overdispersion[0]) * random.normal(size=eta.shape)
            parts.append(family.simulate(np.maximum(eta, least), base, own, random))
        else:
            law = _law(model, eta, base, inflation, own)
            parts.append(law.rvs(size=eta.shape[:2], random_state=random))
    return np.hstack(parts)


def new_outcome_limits(model: LinearModel, table: pd.DataFrame, level: float) -> Array:
    """Rows x 2: central quantiles of each row's predictive distribution, found without chance."""
    family = model.family
    if not family.predicts_mean:
        raise DataError(
            f"An interval for a new outcome needs a number, not a {family.name} outcome. Its "
            "probabilities say all that is known; simulate draws from them."
        )
    outcome, limits = _unknown_outcome(model, table), np.empty((len(table), 2))
    mixture = _over_draws if len(model.base) > 1 else _over_errors
    for rows in spans(len(table), max(len(model.base), 4 * MIXED_DRAWS), cells=CELLS_AT_ONCE):
        some, own = table.iloc[rows], outcome.take(np.arange(rows.start, rows.stop))
        gaps, shift, covariance = _hidden_by_gaps(model, some)
        eta, unknown = model.eta_draws(some)[..., 0], np.zeros(len(some))
        eta[:, gaps] += shift
        unknown[gaps] = covariance[:, 0, 0].clip(0)
        if family.dispersion(model.base) is None:
            unknown += model.overdispersion[0]
        centre = (eta + model.base[:, :1]).mean(axis=0)
        eta, base, inflation, weights = mixture(model, some, eta, unknown)
        eta = np.maximum(eta[..., None], family.least_eta((centre - base[:, :1])[..., None], base))
        law = _law(model, eta, base, inflation, own)
        mean = weights @ family.mean(eta, base, own.offset)
        for side, share in enumerate(tails(level)):
            limits[rows, side] = _quantile(law, weights, share, mean, family)
    return limits


def _unknown_outcome(model: LinearModel, table: pd.DataFrame) -> Outcome:
    """All that is known of new rows' outcomes. Rows that cannot be predicted are refused."""
    encode_new_rows(model.encoder, table)
    outcome = Outcome.of(np.ones(len(table)), offset=model.family.offset_of(table))
    trials = getattr(model.family, "trials", None)
    if trials is not None and trials in table:
        counts = complete_numbers(table, trials, "count of trials")
        refuse_rows(table[trials], (counts < 1) | (counts % 1 != 0), "trials must be 1, 2, 3, ...")
        return replace(outcome, trials=counts)
    return outcome


def _law(model: LinearModel, eta: Array, base: Array, inflation: Array, outcome: Outcome) -> Any:
    """The family's predictive distribution, with the dispersion that a new outcome has."""
    family, (a, b) = model.family, model.overdispersion
    if (fitted := family.dispersion(base)) is None:
        return family.predictive(eta, base, outcome)
    mean = family.mean(eta, base, outcome.offset)
    dispersion = fitted * model.noise_factor * inflation[:, None] + a
    if b:
        dispersion = dispersion + b / np.maximum(mean, LEAST_MEAN)
    return family.dispersed(mean, dispersion, outcome.trials)


def _hidden_by_gaps(model: LinearModel, table: pd.DataFrame) -> tuple[Array, Array, Array]:
    """The rows with gaps, and the mean and the covariance of what these hide of eta."""
    encoder = model.encoder
    gaps, covariance = encoder.gap_covariance(table, model.slopes.mean(axis=0), model.groups)
    flags = [encoder.positions[term.name][-1] for term in encoder.terms if term.flags_missing]
    if not (gaps.size and flags) or model.family.link is not LOG:
        return gaps, np.zeros(len(gaps)), covariance
    # A flag was fitted to the mean of such rows, which noise inside an exponential would raise.
    is_flagged = encoder.transform(table.iloc[gaps])[:, flags].any(axis=1)
    return gaps, np.where(is_flagged, -covariance[:, 0, 0] / 2, 0), covariance


def _moved(model: LinearModel, steps: Array) -> LinearModel:
    """A point estimate, moved by each of draws x (base, slopes)."""
    base, slopes = np.hsplit(steps, [model.base.shape[1]])
    slopes = model.slopes + slopes.reshape(len(steps), *model.slopes.shape[1:])
    return replace(model, base=model.base + base, slopes=slopes)


def _factor(model: LinearModel) -> Array:
    """Of the covariance, with the estimates held whose errors are far from normal.

    A separated level's would give it events in half of the draws, and the negative binomial's
    theta is all but unbounded for counts that are nearly Poisson.
    """
    family, names = model.family, [*model.family.base_names, *model.slope_names]
    if model.covariance_factor is None:
        return np.zeros((1, len(names)))
    held = [*model.unestimable, *family.base_names[family.n_intercepts :]]
    return np.where(np.isin(names, held), 0, np.nan_to_num(model.covariance_factor))


def _inflation(model: LinearModel, normal: Array) -> Array:
    """What multiplies estimated variances, at these normal scores of their own uncertainty."""
    if model.residual_df is None:
        return np.ones(len(normal))
    return model.residual_df / chdtri(model.residual_df, ndtr(normal))


class Mixture(NamedTuple):
    """Components x rows of `eta`, and the rest for each component."""

    eta: Array
    base: Array
    inflation: Array
    weights: Array


def _over_draws(model: LinearModel, table: pd.DataFrame, eta: Array, unknown: Array) -> Mixture:
    """A few of the draws, whose linear predictors are moved to evenly spaced quantiles of all."""
    count, chosen = len(eta), evenly(len(eta), MIXED_DRAWS)
    copies = np.arange(max(count, 4 * MIXED_DRAWS)) % count
    scores = ndtri((np.random.default_rng(0).permutation(len(copies)) + 0.5) / len(copies))
    linear = (eta + model.base[:, :1])[copies] + np.outer(scores, np.sqrt(unknown))
    quantiles = np.quantile(linear, (np.arange(MIXED_DRAWS) + 0.5) / MIXED_DRAWS, axis=0)
    ranks = linear[chosen].argsort(axis=0).argsort(axis=0)
    base, ones = model.base[chosen], np.ones(MIXED_DRAWS)
    return Mixture(
        np.take_along_axis(quantiles, ranks, 0) - base[:, :1], base, ones, ones / len(ones)
    )


def _over_errors(model: LinearModel, table: pd.DataFrame, eta: Array, unknown: Array) -> Mixture:
    """Quadrature over an estimate's error and its noise's, which gives least squares its t."""
    moved, df = _moved(model, _factor(model)), model.residual_df
    errors = moved.eta_draws(table)[..., 0] + moved.base[:, :1]
    errors -= model.eta_draws(table)[..., 0] + model.base[:, :1]
    nodes, weights = hermegauss(1 if df is None else 3 if df > MANY_DF else 9)
    inflation = _inflation(model, nodes).repeat(len(SCORES))
    unknown = unknown + new_group_variance(model, table)
    variance = np.outer(inflation, (errors**2).sum(axis=0)) + unknown
    eta = eta + np.tile(SCORES, len(nodes))[:, None] * np.sqrt(variance)
    weights = np.outer(weights, np.exp(-(SCORES**2) / 2)).ravel()
    return Mixture(eta, model.base.repeat(len(eta), axis=0), inflation, weights / weights.sum())


def _quantile(frozen: Any, weights: Array, share: float, mean: Array, family: Family) -> Array:
    """For each row, the least value at which the mixture reaches the share, by bisection."""

    def cdf(y: Array) -> Array:
        return weights @ frozen.cdf(y)

    is_count, step = not family.has_noise_scale, np.abs(mean) / 2 + 1e-6
    if is_count:
        mean, step = np.round(mean), np.ceil(step)
    low, high = mean - step, mean + step
    at_low, at_high = cdf(low), cdf(high)
    for _ in range(100):
        too_high, too_low = at_low >= share, at_high < share
        if not (too_high | too_low).any():
            break
        step *= 4
        low, high = low - too_high * step, high + too_low * step
        at_low, at_high = cdf(low), cdf(high)
    # A hurdle puts weight on the least value itself, where the function jumps.
    is_least = cdf(np.full_like(mean, family.least_mean)) >= share
    for _ in range(100):
        if (is_least | (high - low <= 1 if is_count else at_high - at_low < CLOSE)).all():
            break
        middle = (low + high) // 2 if is_count else (low + high) / 2
        at_middle = cdf(middle)
        is_above = at_middle >= share
        low, at_low = np.where(is_above, [low, at_low], [middle, at_middle])
        high, at_high = np.where(is_above, [middle, at_middle], [high, at_high])
    found = high if is_count else low + (high - low) * (share - at_low) / (at_high - at_low)
    return np.where(is_least, family.least_mean, found)
