"""Positive, skewed outcomes whose standard deviation is in proportion to their mean."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import digamma, gammaln, polygamma

from bayesel.data.columns import complete_numbers
from bayesel.data.findings import refuse_rows
from bayesel.docstrings import shared_parameters
from bayesel.families.base import (
    ALL,
    Data,
    Members,
    Outcome,
    Pointwise,
    RowScore,
    Tensor,
    of_members,
)
from bayesel.families.gaussian import Measurement
from bayesel.families.links import LOG, bounded_exp
from bayesel.families.products import weighted_grams
from bayesel.runtime import Array

# That of an exact fit, and large enough to leave digits in the terms of the shape that cancel.
LEAST_DISPERSION = 1e-10


@shared_parameters()
@dataclass(frozen=True)
class Gamma(Measurement):
    """A positive outcome such as a cost or a length of stay, with the log link.

    The variance is the dispersion times the squared mean. As in R's `glm`, maximum likelihood
    takes the dispersion from the Pearson residuals, and gives t tests. A slope's exponential is a
    ratio of means.

    References
    ----------
    McCullagh and Nelder (1989). Generalized Linear Models, second edition, chapter 8.

    Examples
    --------
    >>> import bayesel as bs, pandas as pd
    >>> X = pd.DataFrame({"surgery": [0, 0, 0, 1, 1, 1]})
    >>> model = bs.Full(family=bs.Gamma()).fit(X, [2.0, 3.0, 7.0, 5.0, 11.0, 20.0])
    >>> model.summary()["estimate"].round(2).tolist()
    [3.0]
    """

    name = "gamma"
    regression = "gamma regression with a log link"
    link = LOG
    ratio = "mean_ratio"
    base_names = ("Intercept", "dispersion")
    least_mean = 0.0

    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        values = complete_numbers(y, str(self.column), "outcome")
        refuse_rows(y[self.column], values <= 0, "a gamma outcome must be above 0")
        return Outcome.of(values)

    def rounded(self, y: Array) -> Array:
        return np.exp(super().rounded(np.log(y)))

    def dispersion(self, base: Array) -> Array:
        return base[:, 1:]

    def dispersed(self, mean: Array, dispersion: Array, trials: Array) -> Any:
        from scipy import stats

        return stats.gamma(1 / dispersion, scale=mean * dispersion)

    def pointwise(self, outcome: Outcome) -> "GammaDeviance":
        return GammaDeviance(self, outcome)


class GammaDeviance(Pointwise):
    """Minus half the deviance: the sum of w (1 + log r - r), where r is y over its mean.

    A projection's statistics are each row's expected y and expected log y, which make it exact in
    the dispersion too.
    """

    canonical = False

    def __init__(self, family: Gamma, outcome: Outcome) -> None:
        super().__init__(family, outcome)
        self.values, self.logs = outcome.y[None], np.log(outcome.y)[None]
        self.is_projection = False

    def _linear(self, theta: Array) -> Array:
        return self.family.linked(self.eta(theta), theta, self.outcome.offset)

    def _ratios(self, linear: Array, members: Members) -> Array:
        return of_members(self.values, members) * bounded_exp(-linear)

    def _grams(self, weights: Array) -> Array:
        return weighted_grams(np.column_stack([np.ones(len(self.matrix)), self.matrix]), weights)

    def rough_base(self) -> Array:
        totals = np.vecdot(self.weights, self.values * np.exp(-self.outcome.offset))
        return np.log(totals / self.total_weight())[:, None]

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        value, by_base, by_row = self.row_score(self.eta(theta)[..., 0], theta[:, :1], members)
        return value, np.hstack([by_base, by_row @ self.matrix])

    def row_score(self, eta: Array, base: Array, members: Members = ALL) -> RowScore:
        weights, linear = of_members(self.weights, members), eta + base + self.outcome.offset
        excess = self._ratios(linear, members) - 1
        value = np.vecdot(weights, of_members(self.logs, members) - linear - excess)
        residuals = weights * excess
        return value, residuals.sum(axis=1, keepdims=True), residuals

    def information(self, theta: Array, members: Members = ALL) -> Array:
        """Fisher's, as in R. With the log link it does not depend on theta."""
        grams = self._grams(of_members(self.weights, members))
        return np.broadcast_to(grams, (len(theta), *grams.shape[1:])).copy()

    def curvature(self, theta: Array, members: Members = ALL, free: Array | None = None) -> Array:
        """The Hessian's. Steps by Fisher's information can oscillate when y is very skewed."""
        ratios = self._ratios(self._linear(theta), members)
        return self._grams(of_members(self.weights, members) * ratios)

    def pearson(self, theta: Array, value: Array, members: Members = ALL) -> Array:
        ratios = self._ratios(self._linear(theta), members)
        return np.vecdot(of_members(self.weights, members), (ratios - 1) ** 2)

    def log_likelihood(self, value: Array, members: Members = ALL) -> Array:
        """As in R, at a dispersion of the mean deviance."""
        rows = self.total_weight(members)
        shape = 1 / np.clip(-2 * value / rows, LEAST_DISPERSION, 1e300)  # a bound may be infinite
        logs = of_members(self.weights, members) @ np.log(self.outcome.y)
        return rows * (_log_peak(shape) - 0.5) - logs

    def base(self, theta: Array) -> Array:
        if self.is_projection:
            dispersion = 1 / _best_shape(-self.score(theta)[0] / self.total_weight())
        else:
            dispersion = np.maximum(self.fitted_dispersion(theta), LEAST_DISPERSION)
        return np.column_stack([theta[:, 0], dispersion])

    def log_density(self, eta: Array, base: Array) -> Array:
        shape, logs = 1 / base[:, 1:], np.log(self.outcome.y)
        log_ratios = logs - self.family.linked(eta, base, self.outcome.offset)
        return shape * (1 + log_ratios - bounded_exp(log_ratios)) + _log_peak(shape) - logs

    def log_normaliser(self, dispersion: Array) -> Array:
        return _log_peak(1 / dispersion)

    def with_dispersion(self, base: Array, dispersion: Array) -> Array:
        return np.concatenate([base, dispersion], axis=-1)

    def noise_variance(self, base: Array) -> float:
        return float(base[:, 1].mean())

    def statistics(self, eta: Array, base: Array) -> Array:
        shape, linear = 1 / base[:, 1:], self.family.linked(eta, base, self.outcome.offset)
        return np.hstack([bounded_exp(linear), linear + digamma(shape) - np.log(shape)])

    def toward(self, statistics: Array) -> Self:
        expected = copy(self)
        expected.values, expected.logs = np.hsplit(statistics, 2)
        expected.n_members, expected.is_projection = len(statistics), True
        return expected

    def pymc_outcome(self, eta: Tensor, base: Tensor) -> tuple[Tensor, Array]:
        from bayesel.families.twins import pm, pt

        mean = pt.exp(base[0] + eta[:, 0] + self.outcome.offset)
        return pm.Gamma.dist(alpha=1 / base[1], beta=1 / (base[1] * mean)), self.outcome.y

    @staticmethod
    def twin(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        from bayesel.families.twins import noise_scale, pt, with_intercept

        intercept, linear = with_intercept(data, slopes)
        dispersion = noise_scale() ** 2
        shape, log_ratios = 1 / dispersion[0], pt.log(data["y"]) - linear
        rows = shape * pt.sum(data["weights"] * (log_ratios - pt.exp(log_ratios)))
        normaliser = pt.sum(data["weights"]) * (shape * pt.log(shape) - pt.gammaln(shape))
        return pt.concatenate([intercept, dispersion]), rows + normaliser


def _log_peak(shape: Array) -> Array:
    """The log density of log y where y is at its mean."""
    return shape * (np.log(shape) - 1) - gammaln(shape)


def _best_shape(gap: Array) -> Array:
    """The k at which log k - digamma(k) is `gap`, by Newton's method in 1 / k."""
    gap = np.maximum(gap, LEAST_DISPERSION / 2)
    shape = 1 / (2 * gap)
    for _ in range(6):  # the function is all but linear in 1 / k
        error = np.log(shape) - digamma(shape) - gap
        shape = 1 / (1 / shape - error / (shape**2 * polygamma(1, shape) - shape))
    return shape
