"""New outcomes from a fitted model: simulated, or as an interval."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtr, ndtri

from bayesel.data.columns import complete_numbers
from bayesel.design.review import encode_new_rows
from bayesel.errors import DataError
from bayesel.families import Family, Outcome
from bayesel.families.products import spans
from bayesel.fitting.model import LinearModel
from bayesel.fitting.summary import tails
from bayesel.runtime import Array

USUAL_DRAWS = 1000  # from a model that has none of its own
MIXED_DRAWS, NODES = 100, 9
CELLS_AT_ONCE = 2**20
CLOSE = 1e-4  # in probability. Within that a distribution function is all but straight.


def simulate(
    model: LinearModel, table: pd.DataFrame, draws: int | None, random: np.random.Generator
) -> Array:
    """Draws x rows. The rows of one draw share its coefficients."""
    outcome = _unknown_outcome(model, table)
    if len(model.base) == 1:
        model = _plausible(model, draws or USUAL_DRAWS, random)
    chosen = _evenly(len(model.base), draws or len(model.base))
    parts = []
    for rows in spans(len(table), len(chosen), cells=CELLS_AT_ONCE):
        some = table.iloc[rows]
        eta = model.eta_draws(some)[chosen]
        gaps, covariance = model.encoder.gap_covariance(some, model.slopes.mean(axis=0))
        variances, axes = np.linalg.eigh(covariance)
        noise = random.normal(size=(len(eta), *variances.shape)) * np.sqrt(variances.clip(0))
        eta[:, gaps] += np.einsum("rij,drj->dri", axes, noise)
        own = outcome.take(np.arange(rows.start, rows.stop))
        parts.append(model.family.simulate(eta, model.base[chosen], own, random))
    return np.hstack([np.empty((len(chosen), 0), int), *parts])


def new_outcome_limits(model: LinearModel, table: pd.DataFrame, level: float) -> Array:
    """Rows x 2: central quantiles of each row's predictive distribution, found without chance."""
    family = model.family
    if not family.predicts_mean:
        raise DataError(
            f"An interval for a new outcome needs a number, not a {family.name} outcome. Its "
            "probabilities say all that is known; simulate draws from them."
        )
    outcome, limits = _unknown_outcome(model, table), np.empty((len(table), 2))
    for rows in spans(len(table), max(len(model.base), MIXED_DRAWS), cells=CELLS_AT_ONCE):
        eta, base, weights = _mixture(model, table.iloc[rows])
        own = outcome.take(np.arange(rows.start, rows.stop))
        frozen = family.predictive(eta[..., None], base, own)
        mean = weights @ family.mean(eta[..., None], base, own.offset)
        for side, share in enumerate(tails(level)):
            limits[rows, side] = _quantile(frozen, weights, share, mean, family)
    return limits


def _unknown_outcome(model: LinearModel, table: pd.DataFrame) -> Outcome:
    """All that is known of new rows' outcomes. Rows that cannot be predicted are refused."""
    encode_new_rows(model.encoder, table)
    outcome = Outcome.of(np.ones(len(table)), offset=model.family.offset_of(table))
    trials = getattr(model.family, "trials", None)
    if trials is not None and trials in table:
        return replace(outcome, trials=complete_numbers(table, trials, "count of trials"))
    return outcome


def _evenly(total: int, wanted: int) -> Array:
    return np.round(np.linspace(0, total - 1, wanted)).astype(int)


def _moved(model: LinearModel, steps: Array) -> LinearModel:
    """A point estimate, moved by each of draws x (base, slopes)."""
    base, slopes = np.hsplit(steps, [model.base.shape[1]])
    slopes = model.slopes + slopes.reshape(len(steps), *model.slopes.shape[1:])
    return replace(model, base=model.base + base, slopes=slopes)


def _factor(model: LinearModel) -> Array:
    if model.covariance_factor is None:
        return np.zeros((1, model.base.shape[1] + model.slopes[0].size))
    return np.nan_to_num(model.covariance_factor)


def _inflation(model: LinearModel, normal: Array) -> Array:
    """What multiplies estimated variances, at these normal scores of their own uncertainty."""
    if model.residual_df is None:
        return np.ones(len(normal))
    return model.residual_df / chdtri(model.residual_df, ndtr(normal))


def _noisier(family: Family, base: Array, inflation: Array) -> Array:
    if not family.has_noise_scale or (inflation == 1).all():
        return base
    likelihood = family.pointwise(Outcome.of(np.ones(1)))
    return likelihood.with_dispersion(
        base[:, :1], likelihood.noise_variance(base) * inflation[:, None]
    )


def _plausible(model: LinearModel, count: int, random: np.random.Generator) -> LinearModel:
    """Draws about a point estimate, from the distribution behind its intervals."""
    factor, inflation = _factor(model), _inflation(model, random.normal(size=count))
    steps = random.normal(size=(count, len(factor))) @ factor * np.sqrt(inflation)[:, None]
    moved = _moved(model, steps)
    return replace(moved, base=_noisier(model.family, moved.base, inflation))


def _mixture(model: LinearModel, table: pd.DataFrame) -> tuple[Array, Array, Array]:
    """Components x rows of eta, each component's base, and its weight."""
    gaps, covariance = model.encoder.gap_covariance(table, model.slopes.mean(axis=0))
    eta, unknown = model.eta_draws(table)[..., 0], np.zeros(len(table))
    unknown[gaps] = covariance[:, 0, 0].clip(0)
    if len(eta) > 1:
        chosen = _evenly(len(eta), MIXED_DRAWS)
        scores = ndtri((np.random.default_rng(0).permutation(MIXED_DRAWS) + 0.5) / MIXED_DRAWS)
        eta = eta[chosen] + np.outer(scores, np.sqrt(unknown))
        return eta, model.base[chosen], np.full(len(chosen), 1 / len(chosen))
    # Quadrature over the estimate's error and over the noise gives least squares its t interval.
    moved = _moved(model, _factor(model))
    errors = moved.eta_draws(table)[..., 0] - eta + moved.base[:, :1] - model.base[:, :1]
    nodes, weights = np.polynomial.hermite_e.hermegauss(NODES)
    inflation = _inflation(model, nodes).repeat(NODES)
    variance = np.outer(inflation, (errors**2).sum(axis=0)) + unknown
    eta = eta + np.tile(nodes, NODES)[:, None] * np.sqrt(variance)
    base = _noisier(model.family, model.base.repeat(len(eta), axis=0), inflation)
    return eta, base, np.outer(weights, weights).ravel() / weights.sum() ** 2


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
