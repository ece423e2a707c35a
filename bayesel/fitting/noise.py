"""How far a new outcome varies about its mean, where the fitted family misjudges that.

Counts can vary more than a Poisson or a binomial allows. A fitted noise scale includes what the
gaps in the training rows hid, which a new row's own gaps would add again. A latent submodel keeps
its reference's noise, whatever terms it drops. And the error of slopes that have no covariance,
such as the LASSO's, can only be counted as noise.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from bayesel.families import Outcome
from bayesel.fitting.model import LinearModel
from bayesel.runtime import Array

MOST_ROWS, MOST_DRAWS = 3000, 100
LEAST_GAIN = 2.0  # in log-likelihood, which true Poisson counts seldom reach
LEAST_MEAN = 1e-6
NEGLIGIBLE = 0.02  # of the dispersion, and so 1% of an interval's width
MOST_STRETCH = 4.0
TOO_NOISY = 1.1  # times the fitted variance
FEW_NODES, MANY_NODES = 33, 161


def with_noise(
    models: Mapping[str, Any], table: pd.DataFrame, outcomes: Mapping[str, Outcome]
) -> dict[str, Any]:
    """Give each regression its `noise_factor` and `overdispersion`, from its training rows."""
    return {
        name: _measured(model, table, outcomes[name]) if isinstance(model, LinearModel) else model
        for name, model in models.items()
    }


def evenly(total: int, wanted: int) -> Array:
    return np.round(np.linspace(0, total - 1, wanted)).astype(int)


def _measured(model: LinearModel, table: pd.DataFrame, outcome: Outcome) -> LinearModel:
    family, fitted = model.family, model.family.dispersion(model.base)
    if not (family.predicts_mean or family.may_be_overdispersed):
        return model
    rows, factor, excess = _Residuals(model, table, outcome), 1.0, (0.0, 0.0)
    if fitted is None:
        return replace(model, overdispersion=(rows.left_out(), 0.0))
    if family.may_be_overdispersed:
        excess = rows.overdispersion()
    elif rows.pearson(fitted.mean()) > TOO_NOISY:
        factor = rows.noise_factor(fitted.mean())
    elif rows.unknown.mean() > NEGLIGIBLE * fitted.mean():
        factor = min(rows.noise_factor(fitted.mean()), 1.0)
    if len(model.base) == 1 and model.covariance_factor is None and not model.clustered:
        # As in generalised cross-validation, new errors exceed the noise as it does the residuals.
        stretch = rows.stretch(fitted)
        factor, excess = factor * stretch, (excess[0] * stretch, excess[1] * stretch)
    return replace(model, noise_factor=factor, overdispersion=excess)


class _Residuals:
    """Some training rows about their fitted means. `unknown` is what gaps hide of each eta."""

    def __init__(self, model: LinearModel, table: pd.DataFrame, outcome: Outcome) -> None:
        rows = evenly(len(table), min(len(table), MOST_ROWS))
        self.model, self.family, self.size = model, model.family, outcome.weights.sum()
        self.table, self.outcome = table.iloc[rows], outcome.take(rows)
        slopes = model.slopes.mean(axis=0)
        gaps, covariance = model.encoder.gap_covariance(self.table, slopes, model.groups)
        self.unknown = np.zeros(len(rows))
        self.unknown[gaps] = covariance[:, 0, 0].clip(0)
        y = self.outcome.y
        self.y = y if self.family.has_noise_scale else np.round(y * self.outcome.trials)
        some = slice(None, None, -(-len(model.base) // MOST_DRAWS))
        self.eta = model.eta_draws(self.table, some)
        self.means = self.family.mean(self.eta, model.base[some], self.outcome.offset)
        self.mean = self.means.mean(axis=0)
        if not self.family.has_noise_scale:
            self.mean = np.maximum(self.mean, LEAST_MEAN)

    def _law(self, dispersion: Array | float) -> Any:
        return self.family.dispersed(self.mean, dispersion + self.unknown, self.outcome.trials)

    def _log_likelihood(self, dispersion: Array | float) -> float:
        law = self._law(dispersion)
        density = law.logpdf(self.y) if self.family.has_noise_scale else law.logpmf(self.y)
        return float(self.outcome.weights @ density)

    def _over_variance(self, squares: Array, dispersion: Array | float) -> Array:
        return squares / np.maximum(self._law(dispersion).var(), 1e-300)

    def stretch(self, dispersion: Array | float) -> float:
        """A fit makes its own residuals too small, by the degrees of freedom that it spends."""
        spent = (1 + np.count_nonzero(self.model.slopes)) / self.size
        if len(self.model.base) > 1:
            spread = (self.means * self.outcome.trials).var(axis=0)
            leverage = np.minimum(self._over_variance(spread, dispersion), 1)
            spent = np.average(leverage, weights=self.outcome.weights)
        return float(1 / max(1 - spent, 1 / MOST_STRETCH))

    def pearson(self, dispersion: float) -> float:
        squares = self._over_variance((self.y - self.mean * self.outcome.trials) ** 2, dispersion)
        return float(np.average(squares, weights=self.outcome.weights))

    def noise_factor(self, fitted: float) -> float:
        """The dispersion that is not due to gaps over the fitted one, by maximum likelihood."""
        from scipy.optimize import minimize_scalar

        def loss(log_factor: float) -> float:
            # The last term keeps the estimate off zero when nearly every row has a gap.
            return -self._log_likelihood(fitted * np.exp(log_factor)) - log_factor

        factor = np.exp(minimize_scalar(loss, bounds=(-12, 12), options={"xatol": 0.01}).x)
        return float(factor) * self.stretch(max(factor, 1) * fitted)

    def left_out(self) -> float:
        """The variance of a normal error in eta, for a family without a dispersion to widen."""
        from scipy.optimize import minimize_scalar

        outcome, likelihood = self.outcome, self.family.pointwise(self.outcome)
        eta, base = self.eta.mean(axis=0)[None], self.model.base.mean(axis=0)[None]
        step = 1e-5 * (eta.std() + abs(base[0, 0]) or 1)
        at, above = (self.family.mean(eta + one, base, outcome.offset) for one in (0, step))
        usual = (step * np.mean(np.abs(self.y - at)) / np.mean(np.abs(above - at))) ** 2
        least = self.family.least_eta(eta, base)

        def loss(log_ratio: float, nodes: int = FEW_NODES) -> float:
            scores = np.linspace(-4, 4, nodes)[:, None]
            errors = scores * np.sqrt(usual * np.exp(log_ratio) + self.unknown)
            etas = np.maximum(eta + errors[..., None], least)
            density = likelihood.log_density(etas, base.repeat(nodes, axis=0))
            return -float(outcome.weights @ logsumexp(density, axis=0, b=softmax(-(scores**2) / 2)))

        best = minimize_scalar(loss, bounds=(-6, 3), options={"xatol": 0.05})
        if not loss(-np.inf) - best.fun > LEAST_GAIN:
            return 0.0
        if best.x > -0.5:  # the error is most of the spread, and the noise falls between few nodes
            bounds = (best.x - 0.5, best.x + 1.5)
            best = minimize_scalar(loss, bounds=bounds, args=(MANY_NODES,), options={"xatol": 0.05})
        return float(usual * np.exp(best.x))

    def overdispersion(self) -> tuple[float, float]:
        """The dispersion is a + b / mean: the negative binomial's, quasi-Poisson's or a blend."""
        from scipy.optimize import minimize

        def dispersion(logs: Array) -> Array:
            return np.exp(logs[0]) + np.exp(logs[1]) / self.mean

        expected = self.mean * self.outcome.trials
        excess = max(self.pearson(0.0) - 1, 0.1)
        start = np.log(min(excess / expected.mean(), 10) / 2 * np.array([1, self.mean.mean()]))
        simplex = start + np.array([[0, 0], [1, -1], [-1, -1]])
        best = minimize(
            lambda logs: -self._log_likelihood(dispersion(logs)),
            start,
            method="Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": np.inf, "fatol": 0.01},
        )
        if not -best.fun - self._log_likelihood(0.0) > LEAST_GAIN:
            return 0.0, 0.0
        a, b = np.exp(best.x) * self.stretch(dispersion(best.x))
        return float(a), float(b)
