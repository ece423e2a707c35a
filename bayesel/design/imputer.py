"""The imputer of version 1 files, which must predict as they did. New models have a `Filler`."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.data.columns import as_numbers
from bayesel.design.expressions import Columns
from bayesel.design.terms import Factor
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
        return as_numbers(table[variable.name])[:, None]
    codes = variable.codes(table, fills=True)[:, None]
    return np.where(codes < 0, np.nan, codes == np.arange(1, len(variable.levels)))


def spans_of(variables: Collection[Variable]) -> list[slice]:
    """Each variable's columns, when their blocks stand side by side."""
    ends = np.cumsum([1 if isinstance(v, Range) else len(v.levels) - 1 for v in variables]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


@dataclass(frozen=True)
class Imputer:
    """The means, standard deviations and correlations of the variables' blocks.

    A gap takes its regression on the cells that the row has: kept within the training range, or
    rounded to the nearer of two values or the likeliest level.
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

    @property
    def factors(self) -> list[Factor]:
        return [variable for variable in self.variables if isinstance(variable, Factor)]

    def complete(self, table: Columns) -> Columns:
        """The table with no gap in these variables. Cells that have a value keep it."""
        if not self.variables:
            return table
        given = np.hstack([block_of(variable, table) for variable in self.variables])
        expected, completed = self._expected(given), dict(table.items())
        for variable, span in self._spans.items():
            if isinstance(variable, Factor):
                shares = np.column_stack([1 - expected[:, span].sum(axis=1), expected[:, span]])
                codes = shares.argmax(axis=1)
                values = pd.Categorical.from_codes(codes, variable.levels, ordered=True)
            else:
                filled = _valid(variable, expected[:, span.start])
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


def _valid(variable: Range, values: Array) -> Array:
    low, high = variable.low, variable.high
    if variable.binary:
        return np.where(values > low + 0.5 * (high - low), high, low)
    return np.clip(values, low, high)
