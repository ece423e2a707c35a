"""A linear model's parameters, and how uncertain they are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesel.design import Encoder
from bayesel.design.groups import GroupDraws
from bayesel.design.shapes import OtherShapes
from bayesel.design.terms import Spline
from bayesel.errors import DataError, require_known, require_share
from bayesel.families import Family
from bayesel.fitting.distributions import Distribution
from bayesel.fitting.group_tables import effects_table, spread_table
from bayesel.fitting.summary import (
    after_selection,
    base_table,
    critical_value,
    slope_table,
    spanning,
    tails,
    wald,
)
from bayesel.runtime import Array

NO_FULL_MODEL = "no interval: the rows are too few to allow for the selection"
OF_A_CURVE = "part of a curve: see its effects"


@dataclass(frozen=True, eq=False, repr=False)
class Parameters:
    """In the data's units: `base` is draws x base, `slopes` draws x columns x width.

    A maximum-likelihood fit has a `covariance_factor` D: the base and the slopes have covariance
    D'D. `unestimable` gives the reason for each coefficient that has no estimate.
    `clustered` draws have lost the spread within each cluster, and so give no intervals.
    `reselected` is resamples x slopes when the selection is repeated, 0 for a dropped term.
    `within_groups` is draws x slopes at a typical group, where the model averages over a
    reference's groups. `distributions` are those of the inputs in training. After multiple
    imputation each slope has its own `slope_df`, and `residual_df` is the least of them.
    `groups` has the draws of each of the encoder's `varying` coefficients. A new outcome has
    `noise_factor` times the fitted dispersion, plus a + b / mean for the `overdispersion` (a, b).
    `other_shapes` has the numbers whose shape was learned.
    """

    family: Family
    encoder: Encoder
    base: Array
    slopes: Array
    covariance_factor: Array | None = None
    residual_df: float | None = None
    log_likelihood: float | None = None
    unestimable: Mapping[str, str] = field(default_factory=dict)
    clustered: bool = False
    reselected: Array | None = None
    within_groups: Array | None = None
    distributions: Mapping[str, Distribution] = field(default_factory=dict)
    slope_df: Array | None = None
    groups: tuple[GroupDraws, ...] = ()
    other_shapes: Mapping[str, OtherShapes] = field(default_factory=dict)
    noise_factor: float = 1.0
    overdispersion: tuple[float, float] = (0.0, 0.0)

    @property
    def slope_names(self) -> list[str]:
        suffixes = self.family.slope_suffixes
        return [column + suffix for column in self.encoder.columns for suffix in suffixes]

    @property
    def inputs(self) -> list[str]:
        """The columns that a prediction needs."""
        return list(dict.fromkeys([*self.encoder.sources, *self.family.input_columns]))

    @property
    def _base_labels(self) -> list[str]:
        """A column may be called as a parameter is, such as kappa or sigma."""
        slopes = self.slope_names
        return [f"{name} (outcome)" if name in slopes else name for name in self.family.base_names]

    @property
    def coefficients(self) -> pd.DataFrame:
        """Draws x (base, slopes). A coefficient without an estimate is NaN."""
        values = np.hstack([self.base, self.slopes.reshape(len(self.base), -1)])
        names = pd.Index([*self._base_labels, *self.slope_names])
        values[:, names.isin(self.unestimable)] = np.nan
        order = np.argsort(names.isin(self._base_labels[self.family.n_intercepts :]), stable=True)
        return pd.DataFrame(values[:, order], columns=names[order])

    @property
    def mean_slopes(self) -> pd.Series:
        means = pd.Series(self.slopes.mean(axis=0).ravel(), index=self.slope_names, dtype=float)
        return means.mask(means.index.isin(self.unestimable))

    def summary(
        self, level: float = 0.95, selection: str = "repeated", intercept: bool = False
    ) -> pd.DataFrame:
        """The slopes, with intervals, and with p-values if the fit was by maximum likelihood.

        Parameters
        ----------
        level : float, default=0.95
            The level of the intervals.
        selection : {"repeated", "ignored"}, default="repeated"
            Whether they allow for a selection that came before the fit.
        intercept : bool, default=False
            Whether to add the intercept or thresholds, and any noise scale.

        Returns
        -------
        DataFrame
            A row per slope. `estimate`, `lower` and `upper` are on the scale of `measure`.
        """
        estimate = self.mean_slopes
        columns, caveat = self.uncertainty(None, level, selection)
        terms = [term.name for term in self.encoder.terms for _ in term.columns * self.family.width]
        remarks = [
            caveat or (OF_A_CURVE if isinstance(term, Spline) and at < term.crossed else "")
            for term in self.encoder.terms
            for at in np.arange(len(term.columns)).repeat(self.family.width)
        ]
        notes = list(map(self.unestimable.get, estimate.index, remarks))
        table = slope_table(self.family, terms, estimate, columns, notes)
        if self.groups:
            spread = spread_table(self.encoder.varying, self.groups, level, self.clustered)
            table = (
                pd.concat([table, spread]) if len(table) else spread.reindex(columns=list(table))
            )
        if intercept and not self.family.needs_time:
            own, count = self._base_summary(level), self.family.n_intercepts
            table = pd.concat([part for part in (own[:count], table, own[count:]) if len(part)])
        return table if self.has_p_values else table.drop(columns="p_value")

    def group_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's effect in each group term, on the scale of the linear predictor."""
        require_share(level, "level")
        if not self.groups:
            raise DataError("This model has kept no group term, such as (1|site).")
        return effects_table(self.encoder.varying, self.groups, level, self.clustered)

    @property
    def has_p_values(self) -> bool:
        return self.covariance_factor is not None

    @property
    def has_limits(self) -> bool:
        return self.has_p_values or (len(self.base) > 1 and not self.clustered)

    def _base_summary(self, level: float) -> pd.DataFrame:
        names, factor = self._base_labels, self.covariance_factor
        factor = None if factor is None else factor[:, : len(names)]
        columns = self._spread(self.base, factor, level, self.residual_df)
        estimate = pd.Series(self.base.mean(axis=0), names)
        estimate = estimate.mask(estimate.index.isin(self.unestimable))
        notes = [self.unestimable.get(name, "") for name in names]
        return base_table(self.family, estimate, columns, notes)

    def uncertainty(
        self, contrasts: Any, level: float, selection: str = "repeated"
    ) -> tuple[Array, str]:
        """Four rows: the standard error, the limits and the p-value, with NaN where there is none.

        They are of each slope, or of each weighted sum in `contrasts`, a sparse sums x slopes.
        The text says why, if limits had to be withheld.
        """
        require_share(level, "level")
        require_known(selection, ["repeated", "ignored"], "selection")

        def summed(slopes: Array) -> Array:
            return slopes if contrasts is None else (contrasts @ slopes.T).T

        draws, factor = summed(self.slopes.reshape(len(self.slopes), -1)), self.covariance_factor
        factor = None if factor is None else summed(factor[:, self.base.shape[1] :])
        df = self.residual_df if self.slope_df is None else self.slope_df
        if self.slope_df is not None and contrasts is not None:  # the least among a sum's slopes
            df = np.where(contrasts.toarray() != 0, self.slope_df, 1e9).min(axis=1, initial=1e9)
        found = self._spread(draws, factor, level, df)
        if selection == "repeated" and self.reselected is not None:
            if not len(self.reselected):
                return np.full_like(found, np.nan), NO_FULL_MODEL
            found = after_selection(found, draws.mean(axis=0), summed(self.reselected), level)
        if self.within_groups is not None:
            found[1:3] = spanning(found[1:3], summed(self.within_groups), level)
        return found, ""

    def _spread(
        self, draws: Array, factor: Array | None, level: float, df: Array | float | None
    ) -> Array:
        found = np.full((4, draws.shape[1]), np.nan)
        if len(draws) > 1 and not self.clustered:
            found[:3] = draws.std(axis=0, ddof=1), *np.quantile(draws, tails(level), axis=0)
        elif factor is not None:
            found = wald(draws[0], np.linalg.norm(factor, axis=0), level, df)
        return found

    def critical_value(self, level: float) -> float:
        """How many standard errors an interval reaches to each side."""
        return float(critical_value(level, self.residual_df))
