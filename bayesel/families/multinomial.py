"""Unordered categories, each against the first."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax

from bayesel.docstrings import shared_parameters
from bayesel.families.base import ALL, Data, Members, Outcome, Pointwise, Tensor, of_members
from bayesel.families.categories import Categories
from bayesel.families.links import log_odds
from bayesel.families.products import longest_row
from bayesel.runtime import Array


@shared_parameters()
@dataclass(frozen=True)
class Multinomial(Categories):
    """Unordered categories. A slope's exponential is an odds ratio against the first.

    Parameters
    ----------
    levels : sequence, default=None
        The categories, with the reference first. By default they are sorted, or a Categorical's.

    Examples
    --------
    >>> import bayesel as bs, pandas as pd
    >>> X = pd.DataFrame({"fever": [0, 0, 0, 0, 1, 1, 1, 1]})
    >>> y = ["clear", "clear", "viral", "fungal", "clear", "viral", "viral", "fungal"]
    >>> model = bs.Full(family=bs.Multinomial(levels=["clear", "viral", "fungal"])).fit(X, y)
    >>> model.summary()["estimate"].round(2).tolist()
    [4.0, 2.0]
    """

    name = "multinomial"
    regression = "multinomial logistic regression"
    kind = "nominal"
    calculator_rule = "softmax"
    equation = "P(category k) = exp(η k) / the sum of every exp(η k), with η = 0 for the first"

    @property
    def width(self) -> int:
        return len(self.labels) - 1

    @property
    def slope_suffixes(self) -> tuple[str, ...]:
        return tuple(f" -> {label}" for label in self.labels[1:])

    @property
    def base_names(self) -> tuple[str, ...]:
        return tuple(f"Intercept{suffix}" for suffix in self.slope_suffixes)

    def pointwise(self, outcome: Outcome) -> "Softmax":
        return Softmax(self, outcome)

    def mean(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        return np.exp(_log_probabilities(eta, base))

    def linked(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        return log_odds(_log_probabilities(eta, base))


def _log_probabilities(eta: Array, base: Array) -> Array:
    return log_softmax(np.pad(eta + base[:, None], ((0, 0), (0, 0), (1, 0))), axis=2)


class Softmax(Pointwise):
    """theta, read as a matrix, has a row for the intercepts and one for each column."""

    with_ones: Array

    def __init__(self, family: Multinomial, outcome: Outcome) -> None:
        super().__init__(family, outcome)
        self.n_base, self.observed = family.width, family.indicators(outcome).T

    def on(self, matrix: Array) -> Self:
        bound = super().on(matrix)
        bound.with_ones = np.column_stack([np.ones(len(matrix)), matrix])
        return bound

    def rough_base(self) -> Array:
        totals = np.log(self.weights @ self.observed.T + 0.01)
        return totals[:, 1:] - totals[:, :1]

    def _normalised(self, linear: Array) -> tuple[Array, Array]:
        """The log of the normaliser, and the probabilities as members x categories x rows."""
        top = np.maximum(linear.max(axis=1), 0)
        odds = np.exp(linear - top[:, None])
        total = odds.sum(axis=1) + np.exp(-top)
        return top + np.log(total), odds / total[:, None]

    def _linear(self, theta: Array) -> Array:
        return self.eta(theta).mT + theta[:, : self.n_base, None]

    def _moments(self, shares: Array, weights: Array) -> Array:
        moments = (shares * weights[:, None]) @ self.with_ones
        return moments.mT.reshape(len(moments), -1)

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        weights = of_members(self.weights, members)
        normaliser, shares = self._normalised(self._linear(theta))
        if self.target is None:
            target = self._moments(self.observed[1:], weights)
        else:
            target = self.target[members]
        value = np.vecdot(target, theta) - np.vecdot(normaliser, weights)
        return value, target - self._moments(shares, weights)

    def information(self, theta: Array, members: Members = ALL) -> Array:
        weights = np.broadcast_to(of_members(self.weights, members), (len(theta), len(self.matrix)))
        information, width = np.empty((*theta.shape, theta.shape[1])), self.n_base
        every = self._normalised(self._linear(theta))[1]
        for matrix, shares, weight in zip(information, every, weights, strict=True):
            spread = (self.with_ones[:, :, None] * shares.T[:, None]).reshape(len(weight), -1)
            matrix[:] = -(spread.T * weight) @ spread
            for category, share in enumerate(shares):
                own = (self.with_ones.T * (weight * share)) @ self.with_ones
                matrix[category::width, category::width] += own
        return information

    def self_concordance(self, inverse_factor: Array) -> Array:
        width = self.n_base
        each = [
            longest_row(self.with_ones, inverse_factor[:, :, k::width].copy()) for k in range(width)
        ]
        return 2 * np.max(each, axis=0)

    def log_density(self, eta: Array, base: Array) -> Array:
        return _log_probabilities(eta, base)[:, np.arange(eta.shape[1]), self.outcome.y.astype(int)]

    def statistics(self, eta: Array, base: Array) -> Array:
        return self._moments(self._normalised(eta.mT + base[:, :, None])[1], self.weights)

    def twin_data(self) -> dict[str, Array]:
        return {"mass": self.observed[1:] * self.weights, "weights": self.weights[0]}

    def pymc_outcome(self, eta: Tensor, base: Tensor) -> tuple[Tensor, Array]:
        from bayesel.families.twins import pm, pt

        logits = pt.concatenate([pt.zeros_like(eta[:, :1]), base + eta], axis=1)
        return pm.Categorical.dist(logit_p=logits), self.outcome.y.astype(int)

    @staticmethod
    def twin(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        from bayesel.families.twins import INTERCEPT_SD, pm, pt

        base = data["start"] + pm.Normal("intercepts", 0, INTERCEPT_SD, dims="start")
        by_column = slopes.reshape((data["columns"].shape[0], base.shape[0]))
        linear = base[:, None] + by_column.T @ data["columns"]
        normaliser = pt.log1p(pt.exp(pt.minimum(linear, 500)).sum(axis=0))
        observed = pt.sum(data["mass"] * pt.minimum(linear, 500))
        return base, observed - pt.sum(data["weights"] * normaliser)
