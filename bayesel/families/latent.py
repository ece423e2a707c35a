"""Families that bayesel does not fit, but projects from a model fitted elsewhere.

Each reads and scores its outcome as the built-in family of its kind does. Its `link` is that of
its predictions' range, while the linear predictor is on the scale of `link_name`.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.findings import refuse_rows
from bayesel.families.base import Family, Likelihood, Outcome
from bayesel.families.binomial import Binomial
from bayesel.families.distributions import (
    DISTRIBUTIONS,
    LIMITS,
    LINKS,
    Distribution,
    log_density_of,
)
from bayesel.families.gaussian import Gaussian
from bayesel.families.latent_squares import LatentSquares
from bayesel.families.links import LOG, Link
from bayesel.families.ordinal import CumulativeLogit, Ordinal
from bayesel.families.poisson import Poisson
from bayesel.runtime import Array


@dataclass(frozen=True)
class Latent(Family):
    """What they all share."""

    distribution: str = field(default="", kw_only=True)
    link_name: str = field(default="", kw_only=True)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.distribution

    @property
    def regression(self) -> str:  # type: ignore[override]
        return f"{self.distribution.replace('_', ' ')} regression with the {self.link_name} link"

    def linked(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        return self.link(self.mean(eta, base, offset))

    def dispersion(self, base: Array) -> Any:
        """None: the distribution's own parameters set its spread."""
        return None

    def log_density(self, outcome: Outcome, eta: Array, base: Array) -> Array:
        events = outcome.y if (outcome.trials == 1).all() else np.round(outcome.y * outcome.trials)
        return log_density_of(self.predictive(eta, base, outcome), events)

    def pointwise(self, outcome: Outcome) -> Any:
        return LatentSquares(self, outcome, partial(self.log_density, outcome), self.pointwise)


@dataclass(frozen=True)
class LatentNumber(Latent):
    """One of `DISTRIBUTIONS`. The base is the intercept, and then its parameters."""

    exposure: str | None = None
    offset: str | None = None

    may_be_overdispersed = False

    @property
    def _law(self) -> Distribution:
        return DISTRIBUTIONS[self.distribution]

    @property
    def link(self) -> Link:  # type: ignore[override]
        return self._law.scale

    @property
    def ratio(self) -> str | None:  # type: ignore[override]
        of_means = "rate_ratio" if self.kind == "count" else "mean_ratio"
        return {"log": of_means, "logit": "odds_ratio"}.get(self.link_name)

    @property
    def calculator_rule(self) -> str:  # type: ignore[override]
        return "intercept" if self._law.mean_is_mu and self.link_name == self.link.name else ""

    @property
    def base_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("Intercept", *self._law.parameters)

    @property
    def equation(self) -> str:
        mu = LINKS[self.link_name].formula.format("η")
        if self._law.mean_is_mu:
            return f"{self.quantity} = {mu}"
        return f"{self.quantity} = the mean of the {self.distribution} distribution at mu = {mu}"

    def equation_constants(self, base: Array) -> tuple[Array, dict[str, float]]:
        others = dict(zip(self._law.parameters, base[1:], strict=True))
        return base[:1], {} if self._law.mean_is_mu else others

    @property
    def input_columns(self) -> tuple[str, ...]:
        return Poisson(self.exposure, self.offset).input_columns

    @property
    def offset_is_logged(self) -> bool:
        return self.exposure is not None

    def offset_of(self, table: pd.DataFrame) -> Array:
        return Poisson(self.exposure, self.offset).offset_of(table)

    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        return replace(super().read(y, table), offset=self.offset_of(table))  # type: ignore[safe-super]

    def _mu(self, eta: Array, base: Array, offset: Array) -> Array:
        mu = LINKS[self.link_name].inverse(eta[..., 0] + base[:, :1] + offset)
        return np.clip(mu, *LIMITS[self._law.scale.name])

    def least_eta(self, eta: Array, base: Array) -> Array | float:
        """Under an inverse link, whose mean has no bound near zero, a quarter of the predictor."""
        if not self.link_name.startswith("inverse"):
            return -np.inf
        return (eta + base[:, :1, None]) / 4 - base[:, :1, None]

    def mean(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        return self._law.expected(self._mu(eta, base, offset), *base.T[1:, :, None])

    def predictive(self, eta: Array, base: Array, outcome: Outcome) -> Any:
        mu = self._mu(eta, base, outcome.offset)
        return self._law.frozen(mu, outcome.trials.astype(int), *base.T[1:, :, None])


@dataclass(frozen=True)
class LatentBinary(LatentNumber, Binomial):  # type: ignore[misc, override]
    """Probit and other links, and events among trials that vary more than a binomial's."""


@dataclass(frozen=True)
class LatentCount(LatentNumber, Poisson):  # type: ignore[misc, override]
    """Counts with further zeros, or with another link."""


@dataclass(frozen=True)
class LatentMeasurement(LatentNumber, Gaussian):  # type: ignore[misc, override]
    """Student's t, the beta and other continuous distributions."""

    @property
    def link(self) -> Link:  # type: ignore[override]
        is_logged = self._law.is_positive and not self._law.mean_is_mu
        return LOG if is_logged else self._law.scale

    @property
    def least_mean(self) -> float:  # type: ignore[override]
        return 0.0 if self._law.is_positive else -np.inf

    def read(self, y: pd.DataFrame, table: pd.DataFrame) -> Outcome:
        outcome, column = super().read(y, table), y[self.column]
        if self._law.zeros:
            refuse_rows(column, outcome.y < 0, f"a {self.name} outcome cannot be negative")
        elif self._law.is_positive:
            refuse_rows(column, outcome.y <= 0, f"a {self.name} outcome must be above 0")
        if self.link.name == "logit":
            refuse_rows(column, outcome.y >= 1, f"a {self.name} outcome must be below 1")
        return outcome

    def calibration_predictor(self, mean: Array, index: Array, offset: Array) -> Array:
        return mean

    def calibration_likelihood(self, outcome: Outcome) -> Likelihood:
        return Gaussian().likelihood(replace(outcome, offset=np.zeros(len(outcome))))


@dataclass(frozen=True)
class LatentOrdinal(Latent, Ordinal):  # type: ignore[misc, override]
    """Cumulative ("ordinal") or stopping-ratio ("sratio") categories, with any link."""

    calculator_rule = ""

    @property
    def ratio(self) -> str | None:  # type: ignore[override]
        return "odds_ratio" if self.link_name == "logit" else None

    @property
    def equation(self) -> str:  # type: ignore[override]
        event = "k, given k or higher" if self.distribution == "sratio" else "k or lower"
        return f"P(category {event}) = {LINKS[self.link_name].formula.format('(threshold k - η)')}"

    def mean(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        below = LINKS[self.link_name].inverse(base[:, None] - eta)
        if self.distribution == "sratio":
            below = 1 - np.cumprod(1 - below, axis=2)
        return np.diff(below, prepend=0, append=1)

    def log_density(self, outcome: Outcome, eta: Array, base: Array) -> Array:
        chances = self.mean(eta, base, outcome.offset)
        return np.log(np.maximum(chances[:, range(len(outcome)), outcome.y.astype(int)], 1e-16))

    def calibration_likelihood(self, outcome: Outcome) -> Likelihood:
        return CumulativeLogit(self, outcome)


LATENT_FAMILIES: dict[str, type[Latent]] = {
    "latent_binary": LatentBinary,
    "latent_count": LatentCount,
    "latent_continuous": LatentMeasurement,
    "latent_ordinal": LatentOrdinal,
}
"""By the name under which each is stored."""
