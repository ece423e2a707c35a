"""How far a new outcome varies about its mean, where the fitted family misjudges that.

Counts can vary more than a Poisson or a binomial allows. A fitted noise scale includes what the
gaps in the training rows hid, which a new row's own gaps would add again. And the error of slopes
that have no covariance, such as the LASSO's, can only be counted as noise.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesel.families import Outcome
from bayesel.fitting.model import LinearModel
from bayesel.runtime import Array

MOST_ROWS, MOST_DRAWS = 5000, 100
LEAST_GAIN = 2.0  # in log-likelihood, which true Poisson counts seldom reach
LEAST_MEAN = 1e-6
NEGLIGIBLE = 0.02  # of the dispersion, and so 1% of an interval's width
MOST_STRETCH = 4.0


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
    if fitted is None or not (family.may_be_overdispersed or fitted.any()):
        return model
    rows, factor, excess = _Residuals(model, table, outcome), 1.0, (0.0, 0.0)
    if family.may_be_overdispersed:
        excess = rows.overdispersion()
    elif rows.unknown.mean() > NEGLIGIBLE * fitted.mean():
        factor = rows.noise_share(fitted.mean())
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
        gaps, covariance = model.encoder.gap_covariance(self.table, model.slopes.mean(axis=0))
        self.unknown = np.zeros(len(rows))
        self.unknown[gaps] = covariance[:, 0, 0].clip(0)
        y = self.outcome.y
        self.y = y if self.family.has_noise_scale else np.round(y * self.outcome.trials)

    @cached_property
    def means(self) -> Array:
        model, some = self.model, slice(None, None, -(-len(self.model.base) // MOST_DRAWS))
        eta = model.eta_draws(self.table, some)
        return self.family.mean(eta, model.base[some], self.outcome.offset)

    @cached_property
    def mean(self) -> Array:
        mean = self.means.mean(axis=0)
        return mean if self.family.has_noise_scale else np.maximum(mean, LEAST_MEAN)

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

    def noise_share(self, fitted: float) -> float:
        """The share of the fitted dispersion that is not due to gaps, by maximum likelihood."""
        from scipy.optimize import minimize_scalar

        def loss(log_share: float) -> float:
            # The last term keeps the estimate off zero when nearly every row has a gap.
            return -self._log_likelihood(fitted * np.exp(log_share)) - log_share

        share = np.exp(minimize_scalar(loss, bounds=(-12, 0), options={"xatol": 0.01}).x)
        return min(float(share) * self.stretch(fitted), 1.0)

    def overdispersion(self) -> tuple[float, float]:
        """The dispersion is a + b / mean: the negative binomial's, quasi-Poisson's or a blend."""
        from scipy.optimize import minimize

        def dispersion(logs: Array) -> Array:
            return np.exp(logs[0]) + np.exp(logs[1]) / self.mean

        expected = self.mean * self.outcome.trials
        squares = self._over_variance((self.y - expected) ** 2, 0.0)
        excess = np.clip(np.average(squares, weights=self.outcome.weights) - 1, 0.1, None)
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
