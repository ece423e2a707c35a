"""Ordered categories, by the cumulative logit (proportional odds) model."""

from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit

from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, listed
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
from bayesel.families.categories import Categories
from bayesel.families.labels import Label, labels_of
from bayesel.families.links import clipped_logit, log_odds, softplus_and_expit
from bayesel.families.products import weighted_grams
from bayesel.runtime import Array


@shared_parameters()
@dataclass(frozen=True)
class Ordinal(Categories):
    """Ordered categories, by the cumulative logit (proportional odds) model.

    P(y <= k) = expit(threshold k - x'b), so an odds ratio above 1 favours higher categories.

    Parameters
    ----------
    levels : sequence, default=None
        The categories, lowest first. Needed unless y holds numbers or an ordered Categorical.

    References
    ----------
    McCullagh (1980). Regression models for ordinal data. Journal of the Royal Statistical
    Society B 42, 109-142.

    Examples
    --------
    >>> import bayesel as bs, pandas as pd
    >>> X = pd.DataFrame({"smoker": [0, 0, 0, 0, 1, 1, 1, 1]})
    >>> y = ["mild", "mild", "marked", "severe", "mild", "marked", "severe", "severe"]
    >>> model = bs.Full(family=bs.Ordinal(levels=["mild", "marked", "severe"])).fit(X, y)
    >>> model.summary()["estimate"].round(2).tolist()
    [3.0]
    """

    name = "ordinal"
    regression = "cumulative logit regression"
    kind = "ordinal"
    calculator_rule = "thresholds"
    equation = "P(category k or lower) = 1 / (1 + exp(η - threshold k))"

    @property
    def base_names(self) -> tuple[str, ...]:
        return tuple(f"Threshold[{low}|{high}]" for low, high in pairwise(self.labels))

    @property
    def shift(self) -> Array:
        return -np.ones((len(self.base_names), 1))

    def default_levels(self, column: pd.Series) -> list[Label]:
        if not (pd.api.types.is_numeric_dtype(column) or getattr(column.dtype, "ordered", False)):
            raise DataError(
                f"In which order do {listed(labels_of(column))} of {column.name!r} come? Give "
                "Ordinal(levels=[...]), lowest first.",
                options=["levels"],
            )
        return labels_of(column)

    def equation_constants(self, base: Array) -> tuple[Array, dict[str, float]]:
        return np.zeros(1), dict(zip(self.base_names, base, strict=True))

    def calibration_predictor(self, mean: Array, index: Array, offset: Array) -> Array:
        return clipped_logit(1 - mean.cumsum(axis=1)[:, :-1]).mean(axis=1)

    def pointwise(self, outcome: Outcome) -> "CumulativeLogit":
        return CumulativeLogit(self, outcome)

    def mean(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        return np.diff(expit(base[:, None] - eta), prepend=0, append=1)

    def linked(self, eta: Array, base: Array, offset: Array, time: float | None = None) -> Array:
        cuts = np.pad(base, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))[:, None]
        between = np.log(np.maximum(-np.expm1(-np.diff(cuts)), 1e-300))
        return log_odds(log_expit(cuts[..., 1:] - eta) + log_expit(eta - cuts[..., :-1]) + between)


class CumulativeLogit(Pointwise):
    """A category's probability is F(upper) (1 - F(lower)) (1 - exp(-gap between its thresholds)),
    which stays accurate in the tails. A projection's statistics are each row's probabilities.
    """

    canonical = False

    def __init__(self, family: Ordinal, outcome: Outcome) -> None:
        super().__init__(family, outcome)
        self.n_base = len(family.base_names)
        self.shares = family.indicators(outcome).T[None]  # members x categories x rows

    def _mass(self, members: Members) -> Array:
        return of_members(self.shares, members) * of_members(self.weights, members)[:, None]

    def _margins(self, theta: Array) -> Array:
        """Members x thresholds x rows."""
        return theta[:, : self.n_base, None] - (theta[:, self.n_base :] @ self.matrix.T)[:, None]

    def _gaps(self, theta: Array) -> Array:
        return np.diff(theta[:, : self.n_base])

    def rough_base(self) -> Array:
        totals = (self._mass(ALL).sum(axis=2) + 0.01).cumsum(axis=1)
        return logit(totals[:, :-1] / totals[:, -1:])

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        base, slopes = np.hsplit(theta, [self.n_base])
        value, by_base, by_row = self.row_score(slopes @ self.matrix.T, base, members)
        return value, np.hstack([by_base, by_row @ self.matrix])

    def row_score(self, eta: Array, base: Array, members: Members = ALL) -> RowScore:
        mass, margins, gaps = self._mass(members), base[..., None] - eta[:, None], np.diff(base)
        below, either, inner = mass[:, :-1], mass[:, :-1] + mass[:, 1:], mass[:, 1:-1].sum(axis=2)
        softplus, cumulative = softplus_and_expit(margins)
        room = -np.expm1(-np.maximum(gaps, 1e-300))
        value = (below * margins - either * softplus).sum(axis=(1, 2))
        value += np.vecdot(inner, np.log(room))
        residuals, apart = below - either * cumulative, inner * (1 - room) / room
        thresholds = residuals.sum(axis=2) - np.diff(apart, prepend=0, append=0)
        return np.where((gaps > 0).all(axis=1), value, -np.inf), thresholds, -residuals.sum(axis=1)

    def information(self, theta: Array, members: Members = ALL) -> Array:
        mass, size = self._mass(members), self.n_base
        smaller = np.exp(-np.abs(self._margins(theta)))
        curvature = (mass[:, :-1] + mass[:, 1:]) * smaller / (1 + smaller) ** 2
        room = -np.expm1(-self._gaps(theta))
        stiffness = mass[:, 1:-1].sum(axis=2) * (1 - room) / room**2
        steps = np.diff(np.eye(size), axis=0)
        thresholds = (steps.T * stiffness[:, None]) @ steps
        thresholds += curvature.sum(axis=2)[:, None] * np.eye(size)
        cross = -curvature @ self.matrix
        slopes = weighted_grams(self.matrix, curvature.sum(axis=1))
        return np.block([[thresholds, cross], [cross.mT, slopes]])

    def log_density(self, eta: Array, base: Array) -> Array:
        edges, category = np.pad(base, ((0, 0), (1, 1))), self.outcome.y.astype(int)
        edges[:, 0], edges[:, -1] = -np.inf, np.inf
        lower, upper = edges[:, category] - eta[..., 0], edges[:, category + 1] - eta[..., 0]
        return (
            np.log(-np.expm1(-np.diff(edges)))[:, category]
            - np.logaddexp(0, -upper)
            - np.logaddexp(0, lower)
        )

    def statistics(self, eta: Array, base: Array) -> Array:
        return self.family.mean(eta, base, self.outcome.offset).mT.reshape(len(eta), -1)

    def toward(self, statistics: Array) -> Self:
        expected = copy(self)
        expected.shares = statistics.reshape(len(statistics), self.n_base + 1, -1)
        expected.n_members = len(statistics)
        return expected

    def base_prior(self, base: Array, start: Array) -> tuple[Array, Array]:
        density, first = super().base_prior(base[:, :1], start[:1])
        gaps = np.diff(base)
        stretches = np.log(gaps / np.diff(start))
        by_step = np.hstack([first, -(stretches + 1) / gaps])
        return density - (stretches**2 / 2 + stretches).sum(axis=1), -np.diff(by_step, append=0)

    def twin_data(self) -> dict[str, Array]:
        mass = self.shares[0] * self.weights
        return {
            "upper": mass[:-1] > 0,
            "lower": mass[1:] > 0,
            "under": mass[:-1].sum(axis=0),
            "over": mass[1:].sum(axis=0),
            "inner": mass[1:-1].sum(axis=1),
        }

    def pymc_outcome(self, eta: Tensor, base: Tensor) -> tuple[Tensor, Array]:
        from bayesel.families.twins import pm

        return pm.OrderedLogistic.dist(eta[:, 0], base), self.outcome.y.astype(int)

    @staticmethod
    def twin(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        from bayesel.families.twins import INTERCEPT_SD, pm, product, pt, softplus

        # The first shift moves every threshold; the others stretch the gaps between them.
        start, shifts = data["start"], pm.Normal("thresholds", 0, 1, dims="start")
        gaps = (start[1:] - start[:-1]) * pt.exp(shifts[1:])
        base = pt.cumsum(pt.concatenate([start[:1] + INTERCEPT_SD * shifts[:1], gaps]))
        eta = product(slopes, data["columns"])
        under = data["under"] * softplus(eta - product(base, data["upper"]))
        over = data["over"] * softplus(product(base, data["lower"]) - eta)
        return base, pt.sum(data["inner"] * pt.log(-pt.expm1(-gaps))) - pt.sum(under + over)
