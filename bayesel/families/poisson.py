"""Counts with the log link, and an exposure or offset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from bayesel.data.columns import complete_numbers
from bayesel.data.findings import refuse_rows
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError
from bayesel.families.base import ALL, Data, Family, Members, Outcome, Pointwise, Tensor, of_members
from bayesel.families.glm import CanonicalGLM
from bayesel.families.links import LOG, bounded_exp
from bayesel.runtime import Array


@shared_parameters()
@dataclass(frozen=True)
class Poisson(Family):
    """Counts, with the log link. A slope's exponential is a rate ratio.

    Where the counts vary more than a Poisson's, tests and intervals allow for it.

    Parameters
    ----------
    exposure : str, default=None
        A column of X that multiplies the mean, such as years of follow-up.
    offset : str, default=None
        In place of `exposure`, a column of X that holds its logarithm.

    Examples
    --------
    >>> import bayesel as bs, pandas as pd
    >>> X = pd.DataFrame({"frail": [0, 0, 0, 1, 1, 1], "years": [1, 2, 3, 1, 1, 2]})
    >>> model = bs.Full(family=bs.Poisson(exposure="years")).fit(X, [0, 1, 2, 1, 2, 3])
    >>> model.summary()["estimate"].round(2).tolist()
    [3.0]
    """

    exposure: str | None = None
    offset: str | None = None

    name = "poisson"
    regression = "Poisson regression"
    kind = "count"
    ratio = "rate_ratio"
    link = LOG
    quantity = "expected count"
    may_be_overdispersed = True
    least_mean = 0.0

    def __post_init__(self) -> None:
        given = [value for value in (self.exposure, self.offset) if value is not None]
        if len(given) > 1 or not all(isinstance(value, str) for value in given):
            raise DataError("Give either exposure= or offset=, as the name of a column of X.")

    @property
    def input_columns(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.exposure, self.offset]))

    @property
    def offset_is_logged(self) -> bool:
        return self.exposure is not None

    def offset_of(self, table: pd.DataFrame) -> Array:
        if self.offset is not None:
            return complete_numbers(table, self.offset, "offset")
        if self.exposure is None:
            return np.zeros(len(table))
        exposure = complete_numbers(table, self.exposure, "exposure")
        refuse_rows(table[self.exposure], exposure <= 0, "an exposure must be positive")
        return np.log(exposure)

    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        counts = complete_numbers(y, str(self.column), "outcome")
        refuse_rows(
            y[self.column], (counts < 0) | (counts % 1 != 0), "a count must be 0, 1, 2, ..."
        )
        return Outcome.of(counts, offset=self.offset_of(table))

    def fold_labels(self, outcome: Outcome) -> Array:
        return (outcome.y > 0).astype(int)

    def class_counts(self, outcome: Outcome) -> dict[str, int]:
        return {"counts above zero": int((outcome.y > 0).sum())}

    def event_counts(self, outcome: Outcome) -> dict[str, Array]:
        return {"events": outcome.y}

    def limiting_size(self, outcome: Outcome) -> float:
        return np.inf

    def dispersion(self, base: Array) -> Array:
        return np.zeros((len(base), 1))

    def dispersed(self, mean: Array, dispersion: Array, trials: Array) -> Any:
        """The negative binomial, whose variance is mean + dispersion x mean^2."""
        from scipy import stats

        mean = np.minimum(mean, 1e12)
        if not dispersion.any():
            return stats.poisson(mean)
        shape = 1 / np.clip(dispersion, 1e-9, 1e4)
        return stats.nbinom(shape, shape / (shape + mean))

    def pointwise(self, outcome: Outcome) -> Pointwise:
        return LogLinear(self, outcome)

    def calibration_likelihood(self, outcome: Outcome) -> Pointwise:
        """Poisson's equations suit any count, and have no dispersion to fail to converge."""
        return LogLinear(Poisson(), outcome)


class Counts(Pointwise):
    """An objective that leaves out log(y!), and whose best value is the Poisson's."""

    def log_likelihood(self, value: Array, members: Members = ALL) -> Array:
        return value - of_members(self.weights, members) @ gammaln(self.outcome.y + 1)

    def saturated(self) -> float:
        y = self.outcome.y
        return float(self.weights[0] @ (xlogy(y, y) - y))


class LogLinear(Counts, CanonicalGLM):
    def cumulant(self, linear: Array) -> tuple[Array, Array]:
        mean = bounded_exp(linear)
        return mean, mean

    def variance(self, linear: Array) -> Array:
        return bounded_exp(linear)

    def overdispersion(self, theta: Array, n_parameters: float) -> float:
        mean, ones = bounded_exp(self._linear(theta))[0], np.ones(len(self.outcome))
        return self._pearson_test(mean, mean, ones, ones, n_parameters)

    def rough_base(self) -> Array:
        exposure = self.weights @ np.exp(self.outcome.offset)
        return np.log((self.weights @ self.outcome.y + 0.01) / exposure)[:, None]

    def log_density(self, eta: Array, base: Array) -> Array:
        linear, y = self.linear(eta, base), self.outcome.y
        return y * linear - bounded_exp(linear) - gammaln(y + 1)

    def pymc_outcome(self, eta: Tensor, base: Tensor) -> tuple[Tensor, Array]:
        from bayesel.families.twins import pm, pt

        mean = pt.exp(base[0] + eta[:, 0] + self.outcome.offset)
        return pm.Poisson.dist(mean), self.outcome.y.astype(int)

    @staticmethod
    def twin(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        from bayesel.families.twins import pt, with_intercept

        intercept, linear = with_intercept(data, slopes)
        return intercept, pt.sum(data["weights"] * (data["y"] * linear - pt.exp(linear)))
