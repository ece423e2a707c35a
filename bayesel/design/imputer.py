"""Filling the gaps in a row from the rest of that row."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.design.expressions import Columns, numbers_of
from bayesel.design.terms import Factor, as_tuples
from bayesel.runtime import Array


@dataclass(frozen=True)
class Range:
    """The values that a number took in training. If `binary`, it took only these two."""

    name: str
    low: float
    high: float
    binary: bool


Variable = Range | Factor


def block_of(variable: Variable, table: Columns) -> Array:
    """A number's column, or a factor's indicators against its first level. Gaps are NaN."""
    if isinstance(variable, Range):
        return numbers_of(table[variable.name])[:, None]
    codes = variable.codes(table, gap=-1)[:, None]
    return np.where(codes < 0, np.nan, codes == np.arange(1, len(variable.levels)))


def spans_of(variables: Collection[Variable]) -> list[slice]:
    """Each variable's columns, when their blocks stand side by side."""
    ends = np.cumsum([1 if isinstance(v, Range) else len(v.levels) - 1 for v in variables]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def with_first_level(shares: Array) -> Array:
    return np.column_stack([1 - shares.sum(axis=1), shares])


def level_at(quantiles: Array, shares: Array) -> Array:
    """Each row's level at a quantile of its fitted shares, of which a negative one counts as 0."""
    totals = np.maximum(with_first_level(shares), 0).cumsum(axis=1)
    return (totals <= quantiles[:, None] * totals[:, -1:]).sum(axis=1)


@dataclass(frozen=True)
class Imputer:
    """The means, standard deviations and correlations of the variables' blocks.

    They determine the regression of any columns on any others, so a model of fewer columns needs
    only its own part of them. A gap takes its regression on the cells that the row has: kept
    within the training range, or rounded to the nearer of two values or the likeliest level.
    """

    variables: tuple[Variable, ...]
    centre: tuple[float, ...]
    scale: tuple[float, ...]
    correlation: tuple[tuple[float, ...], ...]

    @cached_property
    def _arrays(self) -> tuple[Array, Array, Array]:
        square = np.reshape(self.correlation, (len(self.centre),) * 2)
        return np.array(self.centre), np.array(self.scale), square

    @cached_property
    def _spans(self) -> dict[Variable, slice]:
        return dict(zip(self.variables, spans_of(self.variables), strict=True))

    def subset(self, names: Collection[str]) -> "Imputer":
        kept = {variable: span for variable, span in self._spans.items() if variable.name in names}
        if len(kept) == len(self.variables):
            return self
        own = np.array([i for span in kept.values() for i in range(span.start, span.stop)], int)
        centre, scale, correlation = self._arrays
        parts = (centre[own], scale[own], correlation[np.ix_(own, own)])
        return Imputer(tuple(kept), *map(as_tuples, parts))

    def complete(self, table: Columns) -> Columns:
        """The table with no gap in these variables. Cells that have a value keep it."""
        if not self.variables:
            return table
        return self._filled(table, *self._blocks(table))

    def completions(
        self, table: Columns, count: int, random: np.random.Generator
    ) -> Iterator[Columns]:
        """Completed tables, among which a gap takes each level in proportion to its probability."""
        given, expected = self._blocks(table)
        shape = (count, len(self.variables), len(given))
        evenly = (np.arange(count)[:, None, None] + random.random(shape)) / count
        for quantiles in random.permuted(evenly, axis=0):
            yield self._filled(table, given, expected, quantiles)

    def _blocks(self, table: Columns) -> tuple[Array, Array]:
        given = np.hstack([block_of(variable, table) for variable in self.variables])
        return given, self._expected(given)

    def _filled(
        self, table: Columns, given: Array, expected: Array, quantiles: Array | None = None
    ) -> Columns:
        completed = dict(table.items())
        for index, (variable, span) in enumerate(self._spans.items()):
            if isinstance(variable, Factor):
                codes = with_first_level(expected[:, span]).argmax(axis=1)
                if quantiles is not None:
                    codes = level_at(quantiles[index], expected[:, span])
                values = pd.Categorical.from_codes(codes, variable.levels, ordered=True)
            else:
                cut = 0.5 if quantiles is None else quantiles[index]
                filled = _valid(variable, expected[:, span.start], cut)
                values = np.where(np.isnan(given[:, span.start]), filled, given[:, span.start])
            rows = table[variable.name].index
            completed[variable.name] = pd.Series(values, rows, name=variable.name)
        return completed

    def _expected(self, given: Array) -> Array:
        centre, scale, correlation = self._arrays
        standard, gaps, expected = (given - centre) / scale, np.isnan(given), given.copy()
        alike: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(gaps.any(axis=1)).tolist():
            alike.setdefault(gaps[row].tobytes(), []).append(row)
        for rows in alike.values():
            lacking, seen = np.flatnonzero(gaps[rows[0]]), np.flatnonzero(~gaps[rows[0]])
            slopes = np.linalg.solve(correlation[seen][:, seen], correlation[seen][:, lacking])
            # Unlike a matrix product, this rounds a row the same way in any batch.
            fitted = (standard[rows][:, seen, None] * slopes).cumsum(axis=1)[:, -1:].sum(axis=1)
            expected[np.ix_(np.array(rows), lacking)] = centre[lacking] + scale[lacking] * fitted
        return expected


def _valid(variable: Range, values: Array, cut: Array | float) -> Array:
    low, high = variable.low, variable.high
    if variable.binary:
        return np.where(values > low + cut * (high - low), high, low)
    return np.clip(values, low, high)
