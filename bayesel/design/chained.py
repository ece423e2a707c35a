"""Learning an imputer by chained equations.

Each incomplete column in turn is regressed on all the others, over the rows that have it, and its
gaps are drawn afresh from that fit. The imputer keeps the moments of the tables so completed.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayesel.design.expressions import Columns, numbers_of
from bayesel.design.imputer import Imputer, Range, Variable, block_of, level_at, spans_of
from bayesel.design.terms import Factor, as_tuples
from bayesel.errors import DataError
from bayesel.runtime import Array

BURN_IN = 10
SWEEPS = 20
DONORS = 5
MOST_COLUMNS = 300
RIDGE_ROWS = 0.5  # per predictor: what keeps a regression on few rows from fitting noise


def variables_of(table: Columns, schema: Mapping[str, Sequence[str]]) -> tuple[Variable, ...]:
    """The columns that have any value to learn from."""
    variables: list[Variable] = []
    for name, column in table.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            if (factor := Factor.learn(column.dropna(), schema.get(name, ()))).levels:
                variables.append(factor)
        elif len(seen := np.unique(numbers_of(column.dropna()))):
            variables.append(Range(name, float(seen[0]), float(seen[-1]), len(seen) == 2))
    return tuple(variables)


def learn_imputer(
    variables: tuple[Variable, ...], table: Columns, seed: int | None = None
) -> Imputer:
    """The best estimate, or with a seed a draw from its uncertainty, by the Bayesian bootstrap."""
    if not variables:
        return Imputer((), (), (), ())
    given = np.hstack([block_of(variable, table) for variable in variables])
    rows, size = given.shape
    if size > MOST_COLUMNS:
        raise DataError(
            f"impute='chained' takes at most {MOST_COLUMNS} columns, counting each level of a "
            f"factor, but there are {size}. Use the default, impute='indicator'."
        )
    random = np.random.default_rng(seed or 0)
    weights = np.ones(rows) if seed is None else random.dirichlet(np.ones(rows)) * rows
    centre, scale = np.nanmean(given, axis=0), np.nanstd(given, axis=0)
    varies = np.nanmax(given, axis=0) > np.nanmin(given, axis=0)
    scale[~varies] = 1
    chain = _Chain((given - centre) / scale * varies, weights, random)
    incomplete = [
        (span, isinstance(variable, Factor))
        for variable, span in zip(variables, spans_of(variables), strict=True)
        if chain.gaps[:, span].any()
    ]
    moments = np.zeros_like(chain.gram)
    for sweep in range(BURN_IN + SWEEPS):
        for span, is_factor in incomplete:
            chain.redraw(span, (centre[span], scale[span]) if is_factor else None)
        moments += chain.gram * (sweep >= BURN_IN) / (SWEEPS * rows)
    means = moments[-1, :-1]
    covariance = moments[:-1, :-1] - np.outer(means, means)
    spread = np.sqrt(np.where(varies, np.diag(covariance), 1))
    correlation = covariance / np.outer(spread, spread) / (1 + RIDGE_ROWS * size / rows)
    np.fill_diagonal(correlation, 1)
    return Imputer(
        variables, *map(as_tuples, (centre + scale * means, scale * spread, correlation))
    )


class _Chain:
    """Standardised columns with a last column of ones, and their weighted cross-products."""

    def __init__(self, standard: Array, weights: Array, random: np.random.Generator) -> None:
        self.gaps, self.weights, self.random = np.isnan(standard), weights, random
        self.matrix = np.column_stack([np.nan_to_num(standard), np.ones(len(standard))])
        self.gram = self.matrix.T * weights @ self.matrix

    def redraw(self, span: slice, indicators: tuple[Array, Array] | None) -> None:
        """Draw one variable's gaps. `indicators` has the centre and scale of a factor's columns."""
        gaps = self.gaps[:, span.start]
        lacking, weights = self.matrix[gaps], self.weights[gaps]
        observed = self.gram - lacking.T * weights @ lacking
        others = np.delete(np.arange(len(observed)), span)
        ridge = np.diag(RIDGE_ROWS * len(others) * (others < others[-1]))
        slopes = np.zeros((len(observed), span.stop - span.start))
        slopes[others] = np.linalg.solve(
            observed[others][:, others] + ridge, observed[others, span]
        )
        fitted = self.matrix @ slopes
        if indicators is None:
            drawn = self.matrix[~gaps, span][self._donors(fitted[~gaps, 0], fitted[gaps, 0])]
        else:
            centre, scale = indicators
            codes = level_at(self.random.random(len(lacking)), centre + scale * fitted[gaps])
            drawn = ((codes[:, None] == np.arange(1, len(centre) + 1)) - centre) / scale
        self.matrix[gaps, span] = lacking[:, span] = drawn
        self.gram = observed + lacking.T * weights @ lacking

    def _donors(self, offered: Array, wanted: Array) -> Array:
        """Predictive mean matching: for each gap, one of the rows with a like fitted value."""
        # The jitter breaks ties, which would otherwise send many gaps to the same few donors.
        offered, wanted = (v + 1e-6 * self.random.random(len(v)) for v in (offered, wanted))
        order = np.argsort(offered)
        width = min(2 * DONORS, len(order))
        first = np.clip(np.searchsorted(offered[order], wanted) - DONORS, 0, len(order) - width)
        return order[first + self.random.integers(width, size=len(wanted))]
