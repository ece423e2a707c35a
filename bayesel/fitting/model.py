"""The fitted linear model: one draw for a point estimate, many for a posterior or projection."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri

from bayesel.data.conforming import select_columns
from bayesel.design import Design
from bayesel.design.review import encode_new_rows, review
from bayesel.errors import listed, require_share
from bayesel.families import Family, Likelihood, Outcome
from bayesel.families.products import linear_predictors
from bayesel.fitting.distributions import distributions_of
from bayesel.fitting.parameters import Parameters
from bayesel.fitting.prediction import Prediction, interval_table
from bayesel.fitting.summary import (
    central_limits,
    tails,
)
from bayesel.runtime import Array

CELLS_AT_ONCE = 2**18  # few enough to stay in the processor's cache


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(Parameters):
    """Parameters that predict new rows."""

    def __repr__(self) -> str:
        draws = f", {len(self.base):,} draws" if len(self.base) > 1 else ""
        terms = listed(self.encoder.names) if self.encoder.names else "no terms"
        return f"<LinearModel of {self.family.describe()}: {terms}{draws}>"

    @classmethod
    def from_standardised(
        cls, design: Design, family: Family, base: Array, slopes: Array
    ) -> "LinearModel":
        return cls(family, design.encoder, *in_data_units(design, family, base, slopes))

    @classmethod
    def of_draws(
        cls,
        design: Design,
        likelihood: Likelihood,
        base: Array,
        slopes: Array,
        clustered: bool = False,
    ) -> "LinearModel":
        """`slopes` are those of the standardised design. `clustered` ones are averages of draws."""
        outcome, matrix = likelihood.outcome, design.matrix
        family, base = likelihood.family.of_draws(outcome, matrix, base, slopes, clustered)
        return cls.from_standardised(design, family, base, slopes)

    def _chunks(self, matrix: Array, draws: int) -> Iterator[Array]:
        # Each chunk works through the whole base, which for survival may be long.
        size = max(1, CELLS_AT_ONCE // (draws * self.family.width), self.base.shape[1])
        for start in range(0, max(len(matrix), 1), size):
            yield np.arange(start, min(start + size, len(matrix)))

    def review(self, data: object) -> pd.DataFrame:
        """For each row, why it is `refused`, or else what is `marked` and `assumed`, or ""."""
        return review(self.encoder, data, self.inputs, self.family.offset_of)

    def _read(self, data: object, assumptions: bool = False) -> tuple[Array, Array]:
        table = select_columns(data, self.inputs)
        matrix = self._with_codes(encode_new_rows(self.encoder, table, assumptions), table)
        return matrix, self.family.offset_of(table)

    def _with_codes(self, matrix: Array, data: object) -> Array:
        """The matrix, followed by the code of each row's group for any varying coefficients."""
        return np.hstack([matrix, self.encoder.group_codes(data)]) if self.groups else matrix

    def _group_part(self, matrix: Array, effects: list[Array]) -> Array:
        """Draws x rows x 1, from some draws of each varying coefficient's effects."""
        columns = self.encoder.group_columns(matrix[:, -len(effects) :].astype(int), matrix)
        parts = [column.times(own) for column, own in zip(columns, effects, strict=True)]
        return np.sum(parts, axis=0)[..., None]

    def _eta(self, matrix: Array, draws: slice = slice(None)) -> Array:
        """Draws x rows x width, from the matrix `_with_codes`."""
        eta = linear_predictors(matrix[:, : self.slopes.shape[1]], self.slopes[draws])
        if self.groups:
            eta += self._group_part(matrix, [one.effects[draws] for one in self.groups])
        return eta

    def eta_draws(self, data: object, draws: slice = slice(None)) -> Array:
        """Draws x rows x width, without the base or the offset. A wild value is held."""
        return self._eta(self._with_codes(self.encoder.transform(data), data), draws)

    def _mean_eta(self, matrix: Array) -> Array:
        """Rows x width."""
        # Unlike a matrix product, this gives equal rows exactly equal values, so ties stay ties.
        common = matrix[:, : self.slopes.shape[1]]
        eta = np.column_stack([(common * own).sum(axis=1) for own in self.slopes.mean(axis=0).T])
        if self.groups:
            eta += self._group_part(
                matrix, [one.effects.mean(axis=0)[None] for one in self.groups]
            )[0]
        return eta

    def _means(self, matrix: Array, offset: Array, time: float | None) -> Iterator[Array]:
        for rows in self._chunks(matrix, len(self.base)):
            yield self.family.mean(self._eta(matrix[rows]), self.base, offset[rows], time)

    def predict(self, data: object, time: float | None = None) -> Array:
        """The mean, the risk or each category's probability.

        Parameters
        ----------
        data : DataFrame
            New rows, with the columns in `inputs`.
        time : float, default=None
            For survival, the time by which the event occurs.

        Returns
        -------
        ndarray
            A value per row, or rows x categories.
        """
        return np.concatenate(
            [means.mean(axis=0) for means in self._means(*self._read(data), time)]
        )

    def predict_draws(self, data: object, time: float | None = None) -> Array:
        """Each draw's `predict`, along a first axis."""
        return np.concatenate(list(self._means(*self._read(data), time)), axis=1)

    def linear_predictor(self, data: object) -> Array:
        """The slopes' contribution, averaged over draws, which ranks the rows."""
        return self._index(self._with_codes(encode_new_rows(self.encoder, data), data))

    def _index(self, matrix: Array) -> Array:
        return self._mean_eta(matrix)[:, 0]

    def predict_interval(
        self, data: object, level: float = 0.95, time: float | None = None
    ) -> pd.DataFrame:
        """`predict`, with limits from posterior quantiles or the delta method, or else NaN.

        An unknown input widens them by what the row's other inputs leave unknown of it.

        Parameters
        ----------
        data : DataFrame
            New rows, with the columns in `inputs`.
        level : float, default=0.95
            The level of the limits.
        time : float, default=None
            For survival, the time by which the event occurs.

        Returns
        -------
        DataFrame
            estimate, lower and upper, for each class if there are more than two.
        """
        rows = select_columns(data, self.inputs).index
        return interval_table(self.family, self._with_limits(data, level, time), rows)

    def interval(
        self, data: object, level: float = 0.95, time: float | None = None
    ) -> tuple[Array, Array]:
        """The two limits of `predict_interval` alone, each in the shape of `predict`."""
        return self._with_limits(data, level, time)[1:]

    def _with_limits(
        self, data: object, level: float, time: float | None
    ) -> tuple[Array, Array, Array]:
        require_share(level, "level")
        matrix, offset = self._read(data, assumptions=True)
        means, family = self._means(matrix, offset, time), self.family
        if len(self.base) > 1 and not self.clustered:
            parts = [[m.mean(axis=0), *central_limits(m, level)] for m in means]
            estimate, lower, upper = np.concatenate(parts, axis=1)
            centre = family.link(estimate)
            below, above = centre - family.link(lower), family.link(upper) - centre
        else:
            estimate = np.concatenate([mean.mean(axis=0) for mean in means])
            eta = self._eta(matrix, slice(1))
            centre = family.linked(eta, self.base[:1], offset, time)[0]
            critical = self.critical_value(level)
            below = above = np.full_like(centre, critical) * self._linked_se(matrix, offset, time)
            lower, upper = family.link.inverse(centre - below), family.link.inverse(centre + above)
        rows, covariance = self.encoder.gap_covariance(data, self.slopes.mean(axis=0), self.groups)
        if rows.size:
            falls, rises = self._gap_margins(matrix[rows], offset[rows], covariance, level, time)
            least = family.link.inverse(centre[rows] - np.hypot(below[rows].clip(0), falls))
            most = family.link.inverse(centre[rows] + np.hypot(above[rows].clip(0), rises))
            lower[rows], upper[rows] = np.minimum(lower[rows], least), np.maximum(upper[rows], most)
        # Near 0 or 1, a few draws can pull the mean past a quantile, and the link loses digits.
        return estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)

    def _gap_margins(
        self, matrix: Array, offset: Array, covariance: Array, level: float, time: float | None
    ) -> tuple[Array, Array]:
        """How far the linked prediction falls and rises when eta has this covariance.

        Whole steps along its axes, unlike a derivative, serve a middle category at its peak too.
        """
        variances, axes = np.linalg.eigh(covariance)
        steps = axes * ndtri(tails(level)[1]) * np.sqrt(np.maximum(variances, 0))[:, None]
        steps, eta = steps.transpose(2, 0, 1), self._mean_eta(matrix)
        etas = eta + np.concatenate([np.zeros((1, *eta.shape)), steps, -steps])
        base = self.base.mean(axis=0, keepdims=True).repeat(len(etas), axis=0)
        linked = self.family.linked(etas, base, offset, time)
        moves = np.stack(np.split(linked[1:] - linked[0], 2))
        falls, rises = np.minimum(moves.min(axis=0), 0), np.maximum(moves.max(axis=0), 0)
        return np.linalg.norm(falls, axis=0), np.linalg.norm(rises, axis=0)

    def _linked_se(self, matrix: Array, offset: Array, time: float | None) -> Array:
        if self.covariance_factor is None:
            return np.array(np.nan)
        # Central differences along each row of the factor serve every family alike.
        small = 1e-4 * np.vstack([self.covariance_factor, -self.covariance_factor])
        size = self.base.shape[1]
        slopes = self.slopes + small[:, size:].reshape(len(small), *self.slopes.shape[1:])
        parts = []
        for rows in self._chunks(matrix, max(len(small), 1)):
            eta = linear_predictors(matrix[rows], slopes)
            linked = self.family.linked(eta, self.base + small[:, :size], offset[rows], time)
            above, below = np.split(linked, 2)
            parts.append((((above - below) / 2e-4) ** 2).sum(axis=0))
        return np.sqrt(np.concatenate(parts) + self.family.link_variance(self.base, time, offset))

    def assess(self, table: pd.DataFrame, outcome: Outcome, time: float | None) -> Prediction:
        """What the metrics need on rows with a known outcome. A wild value is held, not refused."""
        matrix, held = self.encoder.transform_and_count(table)
        matrix = self._with_codes(matrix, table)
        # Equal rows are predicted once, so that rounding cannot break their ties.
        cells = np.add(np.column_stack([matrix, outcome.offset]), 0.0, order="C")  # -0.0 is 0.0
        as_bytes = cells.view(f"V{cells.shape[1] * cells.itemsize}").ravel()
        _, first, copies = np.unique(as_bytes, return_index=True, return_inverse=True)
        means = self._means(matrix[first], outcome.offset[first], time)
        mean = np.concatenate([part.mean(axis=0) for part in means])[copies]
        if not self.family.has_likelihood_per_row:
            return Prediction(mean, self._index(matrix), time=time, held=held)
        densities = [
            self.family.pointwise(outcome.take(rows)).log_density(
                self._eta(matrix[rows]), self.base
            )
            for rows in self._chunks(matrix, len(self.base))
        ]
        mixed = np.concatenate([p[0] if len(p) == 1 else logsumexp(p, axis=0) for p in densities])
        return Prediction(mean, self._index(matrix), mixed - np.log(len(self.base)), held=held)


def in_data_units(
    design: Design, family: Family, base: Array, slopes: Array
) -> tuple[Array, Array]:
    """Undo the standardisation. `slopes` may be flat, as in theta."""
    slopes = slopes.reshape(len(base), len(design.scale), family.width) / design.scale[:, None]
    return base - (design.centre @ slopes) @ family.shift.T, slopes


def with_distributions(
    models: Mapping[str, Any], table: pd.DataFrame, outcomes: Mapping[str, Outcome]
) -> dict[str, Any]:
    """Give each regression what its effects and points need to know of its training rows."""
    return {
        name: replace(model, distributions=distributions_of(model.encoder, table, outcomes[name]))
        if isinstance(model, LinearModel)
        else model
        for name, model in models.items()
    }
