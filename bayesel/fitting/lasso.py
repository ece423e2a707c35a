"""glmnet's objective along a path of lambdas, with the inner folds fitted alongside."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.linalg import block_diag

from bayesel.design import Design
from bayesel.errors import FitError
from bayesel.families import Family, Likelihood, Outcome
from bayesel.families.products import spans
from bayesel.fitting.design_effects import bic_penalties, design_effects
from bayesel.fitting.linalg import estimable
from bayesel.fitting.model import LinearModel
from bayesel.fitting.penalised import PenalisedPath, Penalty, lasso_penalty
from bayesel.fitting.separation import SEPARATED, check_separation
from bayesel.runtime import Array

STEPS = 100


@dataclass(frozen=True, eq=False)
class LassoPath:
    """A row per lambda. `theta` is on the design's standardised scale.

    `deviance` is the held-out deviance per row (per event, for survival), if folds were given.
    """

    design: Design
    likelihood: Likelihood
    lambdas: Array
    theta: Array
    log_likelihood: Array
    deviance: Array | None
    deviance_se: Array | None

    @property
    def nonzero(self) -> Array:
        """The number of slopes in each model."""
        return np.count_nonzero(self.theta[:, self.likelihood.n_base :], axis=1)

    @cached_property
    def bic(self) -> Array:
        family, outcome = self.likelihood.family, self.likelihood.outcome
        effects = design_effects(self.design.matrix, outcome, family.width)
        held = self.theta[:, self.likelihood.n_base :] != 0
        return -2 * self.log_likelihood + held @ bic_penalties(effects, family, outcome)

    def _slopes(self, step: int) -> Array:
        return self.theta[step, self.likelihood.n_base :].reshape(-1, self.likelihood.family.width)

    def terms(self, step: int) -> list[str]:
        """A term is kept if any of its columns is."""
        held, positions = np.abs(self._slopes(step)).sum(axis=1), self.design.encoder.positions
        return self.design.completed([t for t, columns in positions.items() if held[columns].any()])

    def model(self, step: int) -> LinearModel:
        terms = self.terms(step)
        design, columns = self.design.subset(terms), self.design.encoder.columns_of(terms)
        likelihood = self.likelihood.restricted(columns)
        theta, base = self.theta[[step]][:, self.likelihood.parameters(columns)], likelihood.n_base
        separated = np.zeros(theta.shape[1], bool)
        if design.is_forced.any():  # no penalty keeps these finite
            forced = likelihood.parameters(np.flatnonzero(design.is_forced))
            at_start = likelihood.information(likelihood.start())
            free = estimable(at_start, np.isin(np.arange(theta.shape[1]), forced))
            theta, _, separated = check_separation(likelihood, theta, free, at_start)
        model = LinearModel.from_standardised(
            design, likelihood.family, likelihood.base(theta), theta[:, base:]
        )
        return replace(
            model,
            unestimable=dict.fromkeys(compress(model.slope_names, separated[base:]), SEPARATED),
        )


def lasso_path(
    design: Design,
    family: Family,
    outcome: Outcome,
    *,
    folds: Array | None = None,
    lambdas: Array | None = None,
    group: bool = False,
) -> LassoPath:
    """Minimise -loglik / n + lambda * sum(w sd |b|), where forced columns have w = 0.

    With `group`, a term's penalty is sqrt(its columns) x the standard deviation of its
    contribution to the linear predictor, which does not depend on the reference level.
    """
    training = (
        np.empty((0, len(outcome)), bool) if folds is None else np.unique(folds)[:, None] != folds
    )
    counts = np.vstack([np.ones(len(outcome)), training])
    rotation = _orthonormalising(design, outcome) if group else None
    matrix = design.matrix if rotation is None else design.matrix @ rotation
    whole = family.likelihood(outcome).on(matrix)
    batch = family.resampled(outcome, counts).on(matrix)
    weights = counts * outcome.weights * outcome.trials
    path = PenalisedPath(batch, _penalty(design, batch, weights, group))

    chosen = lambdas is not None
    if lambdas is None:
        smallest = 1e-4 if len(matrix) > matrix.shape[1] else 1e-2
        largest = path.largest_lambda() * (1 + 1e-9)
        lambdas = largest * np.geomspace(1, smallest, STEPS if largest else 1)
    thetas, values = [], []
    deviances: list[float] = []
    saturated = whole.saturated()
    for theta, value in path.follow(lambdas, 1e-7 * weights[0].sum() * whole.unit**0.5):
        thetas.append(theta)
        values.append(value)
        deviances.append(saturated - value[0])
        if not chosen and _has_levelled_off(deviances):
            break
    if not thetas:
        raise FitError("The LASSO did not converge. Check the forced terms for separation.")

    every, objectives = np.array(thetas), np.array(values)
    fitted = every[:, 0].copy()
    if rotation is not None:
        slopes = fitted[:, whole.n_base :].reshape(len(fitted), -1, family.width)
        fitted[:, whole.n_base :] = (rotation @ slopes).reshape(len(fitted), -1)
    deviance: tuple[Array, Array] | tuple[None, None] = None, None
    if len(training):
        # This difference is the held-out likelihood, for a partial likelihood too.
        held_out = _objectives(whole, every[:, 1:]) - objectives[:, 1:]
        deviance = _held_out_deviance(whole, training, held_out)
    log_likelihood = whole.log_likelihood(objectives[:, 0])
    return LassoPath(
        design, whole.on(design.matrix), lambdas[: len(fitted)], fitted, log_likelihood, *deviance
    )


def _objectives(whole: Likelihood, thetas: Array) -> Array:
    """Lambdas x folds: the objective on all the rows."""
    flat = thetas.reshape(thetas.shape[0] * thetas.shape[1], -1)
    parts = [whole.score(flat[some])[0] for some in spans(len(flat), len(whole.matrix), least=16)]
    return np.concatenate(parts).reshape(thetas.shape[:2])


def _has_levelled_off(deviances: list[float]) -> bool:
    """glmnet's rules: the fit is all but perfect, or has stopped improving."""
    if len(deviances) < 5:
        return False
    first, *_, previous, last = deviances
    return last < 1e-3 * first or previous - last < 1e-5 * (first - last)


def _penalty(design: Design, likelihood: Likelihood, weights: Array, group: bool) -> Penalty:
    rows = weights.sum(axis=1, keepdims=True)
    base, width = likelihood.n_base, likelihood.family.width
    factors = ~design.is_forced * len(design.is_forced) / max((~design.is_forced).sum(), 1)
    if not group:
        # Each fold is standardised afresh, which comes to scaling its penalties.
        variance = weights @ design.matrix**2 / rows - (weights @ design.matrix / rows) ** 2
        return lasso_penalty(likelihood, rows * factors * np.sqrt(np.maximum(variance, 1e-6)))
    terms = [columns for columns in design.encoder.positions.values() if len(columns)]
    starts = np.array([*range(base), *(base + columns[0] * width for columns in terms)], int)
    sizes = [0] * base + [factors[columns[0]] * np.sqrt(len(columns) * width) for columns in terms]
    return Penalty(starts, rows * sizes)


def _orthonormalising(design: Design, outcome: Outcome) -> Array:
    """A block-diagonal matrix that makes each term's columns uncorrelated, with variance 1."""
    blocks = [np.empty((0, 0))]
    for columns in filter(len, design.encoder.positions.values()):
        weights = outcome.weights * outcome.trials
        covariance = np.cov(design.matrix[:, columns].T, aweights=weights, ddof=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(covariance))
        blocks.append(axes * np.where(variances > 1e-9, variances, np.inf) ** -0.5)
    return block_diag(*blocks)


def _held_out_deviance(whole: Likelihood, training: Array, held_out: Array) -> tuple[Array, Array]:
    family, outcome = whole.family, whole.outcome
    sizes = np.array([family.sample_size(outcome.take(~rows)) for rows in training])
    perfect = [
        whole.saturated() - family.likelihood(outcome.take(rows)).saturated() for rows in training
    ]
    by_fold = 2 * (perfect - held_out) / np.maximum(sizes, 1e-300)
    by_fold, sizes = by_fold[:, sizes > 0], sizes[sizes > 0]
    mean = np.average(by_fold, weights=sizes, axis=1)
    variance = np.average((by_fold - mean[:, None]) ** 2, weights=sizes, axis=1)
    return mean, np.sqrt(variance / max(len(sizes) - 1, 1))
