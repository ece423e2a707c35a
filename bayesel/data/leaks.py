"""Finding a candidate column that only restates the outcome."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from bayesel.errors import DataError
from bayesel.runtime import Array

FEW_VALUES = 10
LEAST_ROWS = 20  # below this, a real predictor may match the outcome by chance


def refuse_restated_outcome(
    table: pd.DataFrame, outcome: Array, name: str, allowed: Collection[str] = ()
) -> None:
    if len(outcome) < LEAST_ROWS:
        return
    classes = pd.factorize(outcome)[0]
    ranks = rankdata(outcome) if classes.max() >= FEW_VALUES else None
    for column, values in table.items():
        if column in allowed:
            continue
        if _determines(values, classes) if ranks is None else _ranks_alike(values, outcome, ranks):
            raise DataError(
                f"Column {column!r} restates the outcome {name!r} (complete separation). Leave it "
                "out, or name it in force if it really is known beforehand."
            )


def _determines(column: pd.Series, classes: Array) -> bool:
    """Whether each of a few values goes with one class only."""
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    values = int(codes.max()) + 1
    if classes.max() == 0 or not 2 <= values <= min(FEW_VALUES, len(codes) / 5):
        return False
    return np.count_nonzero(np.bincount(codes * FEW_VALUES + classes)) == values


def _ranks_alike(column: pd.Series, outcome: Array, ranks: Array) -> bool:
    """Whether most rows keep their rank: a change of units or a formula, typing errors aside."""
    if not pd.api.types.is_float_dtype(column):
        return False
    values = column.to_numpy()
    seen = ~np.isnan(values)
    if seen.sum() < max(LEAST_ROWS, len(values) / 2) or len(np.unique(values[seen])) <= FEW_VALUES:
        return False
    ranks = ranks if seen.all() else rankdata(outcome[seen])
    own = rankdata(values[seen])
    # The rows at the outcome's commonest value, such as a count of 0, agree for no reason.
    informative = ranks != pd.Series(ranks).mode()[0]
    gaps = (np.abs(ranks - order)[informative] for order in (own, len(own) + 1 - own))
    return any(np.quantile(gap, 0.75) < 0.003 * len(own) for gap in gaps)
