"""How strongly the columns go together."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.stats.contingency import association

from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, require_count
from bayesel.exploration.groups import cross_table, described, occupied, quantile_groups
from bayesel.exploration.table_one import characteristics
from bayesel.families import FamilySpec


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
    values, matrix = list(factors.values()), np.full((len(factors),) * 2, np.nan)
    for first, second in combinations_with_replacement(range(len(values)), 2):
        counts = occupied(cross_table(values[first], values[second]))
        if min(counts.shape) > 1:
            matrix[first, second] = matrix[second, first] = association(counts, method="cramer")
    return pd.DataFrame(matrix, pd.Index(list(factors), name="variable"), list(factors))
