"""Continuous outcomes with normal noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.columns import complete_numbers
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError
from bayesel.families.base import ALL, Data, Family, Members, Outcome, Tensor, of_members
from bayesel.families.glm import CanonicalGLM
from bayesel.families.links import IDENTITY
from bayesel.runtime import Array


class Measurement(Family):
    """An outcome on a continuous scale."""

    kind = "continuous"
    has_noise_scale = True

    def check(self, outcome: Outcome) -> None:
        if np.ptp(outcome.y) == 0:
            raise DataError(
                f"The outcome {self.column!r} is {outcome.y[0]:g} in all {len(outcome)} rows: "
                "nothing can be fitted."
            )


@shared_parameters()
@dataclass(frozen=True)
class Gaussian(Measurement):
    """A continuous outcome with normal noise. A slope is a difference in means.

    This is the default for numbers that take more than two values.

    Examples
    --------
    >>> import bayesel as bs, pandas as pd
    >>> X = pd.DataFrame({"treated": [0, 0, 0, 1, 1, 1]})
    >>> model = bs.Full(family=bs.Gaussian()).fit(X, [1.0, 2.0, 3.0, 3.0, 5.0, 7.0])
    >>> model.summary()["estimate"].round(2).tolist()
    [3.0]
    """

    name = "gaussian"
    regression = "linear regression"
    link = IDENTITY
    base_names = ("Intercept", "sigma")

    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        return Outcome.of(complete_numbers(y, str(self.column), "outcome"))

    def dispersion(self, base: Array) -> Array:
        return base[:, 1:] ** 2

    def dispersed(self, mean: Array, dispersion: Array, trials: Array) -> Any:
        from scipy import stats

        return stats.norm(mean, np.sqrt(dispersion))

    def pointwise(self, outcome: Outcome) -> "LeastSquares":
        return LeastSquares(self, outcome)


class LeastSquares(CanonicalGLM):
    """Minus half the squared error. The noise scale follows from the fit.

    A projection's statistics end with the expected sum of squares, which only sigma needs.
    """

    squares: Array

    def __init__(self, family: Family, outcome: Outcome) -> None:
        super().__init__(family, outcome)
        self.unit = float(outcome.y.var()) or 1.0

    def cumulant(self, linear: Array) -> tuple[Array, Array]:
        return linear**2 / 2, linear

    def variance(self, linear: Array) -> Array:
        return np.ones_like(linear)

    def rough_base(self) -> Array:
        totals = self.weights @ (self.outcome.y - self.outcome.offset)
        return (totals / self.weights.sum(axis=1))[:, None]

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        if self.target is not None:
            return super().score(theta, members)
        residuals = self.outcome.y - self._linear(theta)
        weighted = of_members(self.weights, members) * residuals
        return -np.vecdot(weighted, residuals) / 2, self._totals(weighted)

    def information(self, theta: Array, members: Members = ALL) -> Array:
        if len(self.weights) > 1:
            return super().information(theta, members)
        return super().information(theta[:1]).repeat(len(theta), axis=0)

    def self_concordance(self, inverse_factor: Array) -> Array:
        return np.zeros(len(inverse_factor))

    def log_likelihood(self, value: Array, members: Members = ALL) -> Array:
        rows = self.total_weight(members)
        return -rows / 2 * (np.log(2 * np.pi * np.maximum(-2 * value / rows, 1e-300)) + 1)

    def base(self, theta: Array) -> Array:
        if self.target is None:
            variance = self.fitted_dispersion(theta)
        else:
            variance = (self.squares - 2 * self.score(theta)[0]) / self.weights.sum()
        return np.column_stack([theta[:, 0], np.sqrt(np.maximum(variance, 1e-16 * self.unit))])

    def log_density(self, eta: Array, base: Array) -> Array:
        sigma = base[:, 1:]
        standard = (self.outcome.y - self.linear(eta, base)) / sigma
        return -(standard**2 + np.log(2 * np.pi)) / 2 - np.log(sigma)

    def log_normaliser(self, dispersion: Array) -> Array:
        return -np.log(dispersion) / 2

    def with_dispersion(self, base: Array, dispersion: Array) -> Array:
        return np.concatenate([base, np.sqrt(dispersion)], axis=-1)

    def noise_variance(self, base: Array) -> float:
        return float(np.mean(base[:, 1] ** 2))

    def statistics(self, eta: Array, base: Array) -> Array:
        squares = (self.linear(eta, base) ** 2 + base[:, 1:] ** 2) @ self.weights[0]
        return np.column_stack([super().statistics(eta, base), squares])

    def narrowed(self, statistics: Array, parameters: Array) -> Array:
        return statistics[..., [*parameters, -1]]

    def toward(self, statistics: Array) -> "LeastSquares":
        expected = super().toward(statistics[:, :-1])
        expected.squares = statistics[:, -1]
        return expected

    def pymc_outcome(self, eta: Tensor, base: Tensor) -> tuple[Tensor, Array]:
        from bayesel.families.twins import pm

        return pm.Normal.dist(base[0] + eta[:, 0] + self.outcome.offset, base[1]), self.outcome.y

    @staticmethod
    def twin(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        from bayesel.families.twins import noise_scale, pt, with_intercept

        intercept, linear = with_intercept(data, slopes)
        sigma = noise_scale()[0]
        squares = pt.sum(data["weights"] * (data["y"] - linear) ** 2)
        total = -squares / (2 * sigma**2) - pt.sum(data["weights"]) * pt.log(sigma)
        return pt.concatenate([intercept, sigma[None]]), total
