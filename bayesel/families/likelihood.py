"""The interface between a family and the solvers.

Every call works on a batch. `theta` is members x parameters: first the base, then each column's
slopes. Members are the draws of a projection or the resamples of a bootstrap.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from bayesel.families.base import Family, Outcome
from bayesel.families.products import linear_predictors
from bayesel.runtime import Array

Members = Array | slice
ALL = slice(None)


def of_members(values: Array, members: Members) -> Array:
    """The members' rows of `values`, where a single row serves them all."""
    return values if len(values) == 1 else values[members]


class Likelihood(ABC):
    """A log-likelihood of one outcome. `on` gives it the columns to fit."""

    n_base: int = 1
    """How many base parameters the solver fits."""
    n_members: int = 1
    unit: float = 1.0
    """The size of one log-likelihood unit in `score`: the variance of y for least squares."""
    matrix: Array

    def __init__(self, family: Family, outcome: Outcome) -> None:
        self.family = family
        self.outcome = outcome

    def on(self, matrix: Array) -> Self:
        bound = copy(self)
        bound.matrix = matrix
        return bound

    def restricted(self, columns: Array) -> Self:
        """The same objective, with the other columns' slopes held at zero."""
        return self.on(self.matrix[:, columns])

    def parameters(self, columns: Array) -> Array:
        """Where the base and these columns' slopes stand in theta."""
        width = self.family.width
        slopes = (columns[:, None] * width + np.arange(width)).ravel()
        return np.concatenate([np.arange(self.n_base), self.n_base + slopes])

    def start(self) -> Array:
        """Members x parameters: a rough base, and no slopes."""
        theta = np.zeros((self.n_members, self.n_base + self.matrix.shape[1] * self.family.width))
        theta[:, : self.n_base] = self.rough_base()
        return theta

    def eta(self, theta: Array) -> Array:
        """Members x rows x width."""
        slopes = theta[:, self.n_base :].reshape(
            len(theta), self.matrix.shape[1], self.family.width
        )
        return linear_predictors(self.matrix, slopes)

    @abstractmethod
    def rough_base(self) -> Array: ...

    @abstractmethod
    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        """The objective, up to a constant, and its gradient."""

    @abstractmethod
    def information(self, theta: Array, members: Members = ALL) -> Array:
        """Minus the Hessian, or a positive semi-definite stand-in for it."""

    def free_information(self, theta: Array, members: Members, free: Array) -> Array:
        """The information, which need only be right among each member's `free` parameters."""
        return self.information(theta, members)

    def self_concordance(self, inverse_factor: Array) -> Array:
        """A bound k on how fast curvature changes, at the information with this inverse factor.

        After a step of length r in that information's norm, curvature is within a factor
        exp(k r) of what it was. Searches use this to prove a candidate inferior without
        fitting it. Infinity is always safe: every candidate is then fitted.
        """
        return np.full(len(inverse_factor), np.inf)

    def log_likelihood(self, value: Array, members: Members = ALL) -> Array:
        """The maximised log-likelihood, from the objective at its maximum."""
        return value

    def dispersion(self, value: Array, n_parameters: Array, members: Members = ALL) -> Array:
        """What multiplies the inverse information to give the covariance."""
        return np.ones(len(value))

    def residual_df(self, n_parameters: Array, members: Members = ALL) -> Array:
        """The degrees of freedom of t and F tests: infinite unless the dispersion is estimated."""
        return np.full(np.shape(n_parameters), np.inf)

    def saturated(self) -> float:
        """The objective of a perfect fit, from which deviance is measured."""
        return 0.0

    def robust_meat(self, theta: Array) -> Array | None:
        """The gradient's variance, where the information does not estimate it."""
        return None

    def fitted_family(self, theta: Array) -> Family:
        """The family of a fit, with whatever its intervals need."""
        return self.family

    def base(self, theta: Array) -> Array:
        """The whole base of fitted models, with whatever the solver left out."""
        return theta[:, : self.n_base]

    def base_jacobian(self, theta: Array) -> Array:
        """Base x parameters: how one fit's whole base moves with theta."""
        shape = (len(self.family.base_names), theta.shape[1])
        return np.eye(*shape) * (np.arange(shape[1]) < self.n_base)


class Pointwise(Likelihood):
    """A likelihood with a term per row, which can be sampled and projected."""

    canonical: ClassVar[bool] = True
    """Whether `statistics` begins with a vector t such that the objective is t'theta - A(theta)."""
    target: Array | None = None

    def __init__(self, family: Family, outcome: Outcome) -> None:
        super().__init__(family, outcome)
        self.weights = (outcome.weights * outcome.trials)[None]

    def reweighted(self, counts: Array) -> Self:
        batch = copy(self)
        batch.weights, batch.n_members = self.weights * counts, len(counts)
        return batch

    def restricted(self, columns: Array) -> Self:
        part = super().restricted(columns)
        if self.target is not None:
            part.target = self.target[:, self.parameters(columns)]
        return part

    def held_out(self, outcome: Outcome) -> "Pointwise":
        """The likelihood of other rows, with anything learned from these rows kept."""
        return self.family.pointwise(outcome)

    @abstractmethod
    def log_density(self, eta: Array, base: Array) -> Array:
        """Draws x rows, constants included and weights left out."""

    @abstractmethod
    def statistics(self, eta: Array, base: Array) -> Array:
        """All that a projection onto these columns needs of each draw.

        They are linear in the predictive distribution, so a mixture of draws averages them.
        """

    def noise_variance(self, base: Array) -> float:
        """What divides the objective to make it a log-likelihood, under these draws."""
        return 1.0

    def overdispersion(self, theta: Array, n_parameters: float) -> float:
        """The p-value of one fit's outcomes varying more than the family allows."""
        return 1.0

    def narrowed(self, statistics: Array, parameters: Array) -> Array:
        """The statistics for a subset of the parameters."""
        return statistics[..., parameters]

    def toward(self, statistics: Array) -> Self:
        """The expected log-likelihood under each member's statistics, in place of y."""
        expected = copy(self)
        expected.target, expected.n_members = statistics, len(statistics)
        return expected

    def robust_meat(self, theta: Array) -> Array | None:
        if not self.outcome.needs_sandwich:
            return None
        count, gradients = len(self.outcome), []
        unweighted = replace(self.outcome, weights=np.ones(count))
        for rows in np.array_split(np.arange(count), -(-count // 100)):
            alone = self.held_out(unweighted.take(rows)).reweighted(np.eye(len(rows)))
            gradients.append(alone.on(self.matrix[rows]).score(theta.repeat(len(rows), axis=0))[1])
        meat = self.outcome.meat(np.vstack(gradients))
        return meat * count / (count - 1) if self.outcome.clusters is None else meat
