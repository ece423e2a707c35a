"""The imputer of version 1 files, which must predict as they did. New models have a `Filler`.

It cannot be migrated to one: it completes a row's inputs, rounded to a level, before any transform
or spline, whereas a `Filler` completes the terms' columns.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.data.columns import as_numbers
from bayesel.design.expressions import Columns
from bayesel.design.filler import Block, Filler
from bayesel.design.terms import Factor
from bayesel.runtime import Array


@dataclass(frozen=True)
class Range:
    """The values that a number took in training. If `binary`, it took only these two."""

    name: str
    low: float
    high: float
    binary: bool

    def nearest(self, values: Array) -> Array:
        if self.binary:
            return np.where(values > self.low + 0.5 * (self.high - self.low), self.high, self.low)
        return np.clip(values, self.low, self.high)


@dataclass(frozen=True)
class Imputer:
    """The means, standard deviations and correlations of the variables' blocks.

    A gap takes its regression on the cells that the row has: kept within the training range, or
    rounded to the nearer of two values or the likeliest level.
    """

    variables: tuple[Range | Factor, ...]
    centre: tuple[float, ...]
    scale: tuple[float, ...]
    correlation: tuple[tuple[float, ...], ...]

    @cached_property
    def _filler(self) -> Filler:
        size = len(self.centre)
        blocks = (Block(tuple(range(size)), self.correlation),) if size else ()
        return Filler(self.centre, self.scale, (-np.inf,) * size, (np.inf,) * size, blocks)

    @property
    def factors(self) -> list[Factor]:
        return [variable for variable in self.variables if isinstance(variable, Factor)]

    def complete(self, table: Columns) -> Columns:
        """The table with no gap in these variables. Cells that have a value keep it."""
        if not self.variables:
            return table
        given = [_observed(variable, table) for variable in self.variables]
        ends = np.cumsum([own.shape[1] for own in given])
        expected = np.split(self._filler.fill(np.hstack(given)), ends[:-1], axis=1)
        completed = dict(table.items())
        for variable, own, filled in zip(self.variables, given, expected, strict=True):
            if isinstance(variable, Factor):
                codes = np.column_stack([1 - filled.sum(axis=1), filled]).argmax(axis=1)
                values = pd.Categorical.from_codes(codes, variable.levels, ordered=True)
            else:
                values = np.where(np.isnan(own), variable.nearest(filled), own)[:, 0]
            rows = table[variable.name].index
            completed[variable.name] = pd.Series(values, rows, name=variable.name)
        return completed


def _observed(variable: Range | Factor, table: Columns) -> Array:
    """A number's column, or a factor's indicators against its first level. Gaps are NaN."""
    if isinstance(variable, Range):
        return as_numbers(table[variable.name])[:, None]
    codes = variable.codes(table, fills=True)[:, None]
    return np.where(codes < 0, np.nan, codes == np.arange(1, len(variable.levels)))
