"""Finding a candidate column that only restates the outcome."""

import numpy as np
import pandas as pd

FEW_VALUES = 10
LEAST_ROWS = 20  # below this, a real predictor may match the outcome by chance
LEAST_STEPS = 60
LEAST_OTHERS = 5  # and so it may if the outcome differs in fewer rows than this


def restating_columns(table: pd.DataFrame, *parts: np.ndarray) -> list[str]:
    """The columns that restate any part of an outcome, such as its status or its time."""
    return list(dict.fromkeys(name for part in parts for name in _restating(table, part)))


def _restating(table: pd.DataFrame, outcome: np.ndarray) -> list[str]:
    if len(outcome) < LEAST_ROWS or not outcome.any():
        return []
    classes = pd.factorize(outcome)[0]
    if classes.max() < FEW_VALUES:
        return [name for name, column in table.items() if _determines(column, classes)]
    ranks = _ranks(outcome)
    return [name for name, column in table.items() if _ranks_alike(column, outcome, ranks)]


def _ranks(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).rank().to_numpy()


def _determines(column: pd.Series, classes: np.ndarray) -> bool:
    """Whether the column is a recoding of the outcome, or is filled in for one class only."""
    values = column.values
    is_factor = isinstance(values, pd.Categorical)
    codes = (values.codes if is_factor else pd.factorize(values)[0]).astype(np.intp)
    seen = codes >= 0
    if seen.all():
        # As with days in intensive care, one value may stand for "no event" and all others for one.
        commonest = codes == np.bincount(codes).argmax()
        return _sorts(codes, classes) or _sorts(commonest, classes)
    mostly_seen = seen.sum() >= max(LEAST_ROWS, len(codes) / 2)
    return (
        _sorts(seen, classes)
        or _sorts(codes + 1, classes)
        or (mostly_seen and _sorts(codes[seen], classes[seen]))
    )


def _sorts(codes: np.ndarray, classes: np.ndarray) -> bool:
    """Whether each of a few values goes with one class only."""
    values = np.count_nonzero(np.bincount(codes))
    if not 2 <= values <= min(FEW_VALUES, len(codes) / 5):
        return False
    pure = np.count_nonzero(np.bincount(codes * FEW_VALUES + classes)) == values
    return bool(pure and len(classes) - np.bincount(classes).max() >= LEAST_OTHERS)


def _ranks_alike(column: pd.Series, outcome: np.ndarray, ranks: np.ndarray) -> bool:
    """Whether most rows keep their rank: a change of units or a formula, typing errors aside."""
    if not pd.api.types.is_float_dtype(column):
        return False
    values = column.to_numpy()
    half = len(values) // 2
    agreement = (values[:half] - values[-half:]) * (outcome[:half] - outcome[-half:])
    same, opposite = (agreement > 0).sum(), (agreement < 0).sum()
    if min(same, opposite) > 0.25 * (same + opposite):  # settles most columns without sorting
        return False
    seen = ~np.isnan(values)
    if seen.sum() < max(LEAST_ROWS, len(values) / 2) or len(np.unique(values[seen])) <= FEW_VALUES:
        return False
    if _in_step(values[seen], outcome[seen]):
        return True
    ranks = ranks if seen.all() else _ranks(outcome[seen])
    own = _ranks(values[seen])
    # The rows at the outcome's commonest value, such as a count of 0, agree for no reason.
    informative = ranks != np.bincount((2 * ranks).astype(int)).argmax() / 2
    if informative.sum() < LEAST_OTHERS:
        return False
    gaps = (np.abs(ranks - order)[informative] for order in (own, len(own) + 1 - own))
    return any(np.quantile(gap, 0.75) < 0.003 * len(own) for gap in gaps)


def _in_step(values: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether, from each value to the next, the outcome almost always moves the same way.

    With any real noise nearly half of these small steps go the other way. Ties are put in the
    least favourable order, so that a coarse predictor gains nothing from them.
    """
    for signed in (outcome, -outcome):
        steps = np.diff(signed[np.lexsort((-signed, values))])
        moves = np.count_nonzero(steps)
        if moves >= LEAST_STEPS and np.count_nonzero(steps < 0) < 0.15 * moves:
            return True
    return False
