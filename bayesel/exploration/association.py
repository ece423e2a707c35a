"""How strongly the columns go together."""

import numpy as np
import pandas as pd

from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, require_count
from bayesel.exploration.groups import described, quantile_groups
from bayesel.exploration.table_one import characteristics
from bayesel.families import FamilySpec
from bayesel.progress import step
from bayesel.runtime import Array


@shared_parameters(characteristics)
def associations(
    X: object, y: object = None, *, family: FamilySpec = None, bins: int = 4
) -> pd.DataFrame:
    """Cramér's V for every pair of columns and outcomes, on the rows that have both.

    Parameters
    ----------
    bins : int, default=4
        A number with more values than this is cut at its quantiles.

    Returns
    -------
    DataFrame
        Symmetric, from 0 for no association to 1. V is NaN for a pair of which one does not vary
        in the shared rows.

    References
    ----------
    Cramér, H. (1946). Mathematical Methods of Statistics. Princeton University Press.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> found = bs.associations(X[["mean radius", "mean area"]], y)
    >>> bool(found.loc["mean radius", "mean area"] > 0.9)
    True
    """
    require_count(bins, "bins", least=2)
    table, outcomes, _ = described(X, y, family)
    factors = {
        name: quantile_groups(column.to_numpy(), bins) if column.dtype == float else column.array
        for name, column in table.items()
    }
    if clash := factors.keys() & outcomes.keys():
        raise DataError(f"A column and an outcome are both called {clash.pop()!r}: rename one.")
    factors |= outcomes
    matrix = _cramers_v(list(factors.values()), len(table))
    return pd.DataFrame(matrix, pd.Index(list(factors), name="variable"), list(factors))


def _cramers_v(factors: list[pd.Categorical], rows: int) -> Array:
    """Each factor is crossed with all the later ones at once, in tables that lie side by side."""
    # A gap is a level before the others, whose counts are then set to zero.
    edges = np.cumsum([0, *(len(one.categories) + 1 for one in factors)])
    levels = np.array([one.codes for one in factors], np.intp).reshape(len(factors), rows)
    levels += edges[:-1, None] + 1
    matrix = np.empty((len(factors),) * 2)
    with step("Pairs", len(factors) * (len(factors) + 1) // 2) as advance:
        for at, start in enumerate(edges[:-1]):
            starts, sizes = edges[at:-1] - start, np.diff(edges[at:])
            cells = levels[at:] + ((levels[at] - start) * sizes.sum() - start)
            counts = np.bincount(cells.ravel(), minlength=sizes[0] * sizes.sum())
            counts = counts.reshape(sizes[0], -1)
            counts[0], counts[:, starts] = 0, 0
            matrix[at, at:] = matrix[at:, at] = _of_tables(counts, starts, sizes)
            advance(len(sizes))
    return matrix


def _of_tables(counts: Array, starts: Array, sizes: Array) -> Array:
    """V for each run of columns. Empty rows and columns do not count."""
    across, down = np.add.reduceat(counts, starts, axis=1), counts.sum(axis=0)
    totals = across.sum(axis=0)
    expected = (across / np.maximum(totals, 1)).repeat(sizes, axis=1) * down
    misfit = (counts - expected) ** 2 / np.where(expected > 0, expected, 1)
    chi_square = np.add.reduceat(misfit.sum(axis=0), starts)
    fewest = np.minimum((across > 0).sum(axis=0), np.add.reduceat(down > 0, starts, dtype=int))
    return np.sqrt(chi_square / np.where(fewest > 1, totals * (fewest - 1), np.nan))
