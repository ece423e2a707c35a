"""New rows and other cohorts, matched to the training table's columns."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesel.data.cells import Cells
from bayesel.data.columns import as_numbers, level_codes, warn_of
from bayesel.data.findings import refuse_cells
from bayesel.data.frames import as_table
from bayesel.data.labels import match_name
from bayesel.errors import DataError, listed

OTHER_UNIT = 5  # medians this many times apart suggest another unit


def conform(
    table: pd.DataFrame, training: pd.DataFrame, open_levels: Collection[str] = ()
) -> pd.DataFrame:
    """Another cohort's columns, each read as the training table's column of that name was.

    Only the factors in `open_levels`, such as a site, may have levels that training lacks.
    """
    table = respelled(table, training.columns.tolist())
    if lacking := [name for name in training.columns if name not in table.columns]:
        others = [name for name in table.columns if name not in training.columns]
        only = f" Only the external cohort has {listed(others)}." if others else ""
        raise DataError(
            f"The external cohort lacks {listed(lacking)}. Drop from the training table what was "
            f"not measured in both.{only}"
        )
    columns = {
        name: _like_numbers(table[name], known)
        if known.dtype == float
        else _like_factor(table[name], known, name in open_levels)
        for name, known in training.items()
    }
    return pd.DataFrame(columns, index=table.index)


def respelled(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """The table under these names, where it differs only in letter case or spacing."""
    present = set(table.columns.tolist())
    if lost := [name for name in names if name not in present]:
        spare = present.difference(names)
        meant = [match_name(name, spare) for name in lost]
        pairs = zip(meant, lost, strict=True)
        # A column that could be either of two is neither.
        return table.rename(columns={old: new for old, new in pairs if meant.count(old) == 1})
    return table


def _like_numbers(column: pd.Series, training: pd.Series) -> np.ndarray:
    numbers = as_numbers(column)
    here, there = (values[values > 0] for values in (numbers, training.to_numpy()))
    if min(len(here), len(there)) >= 10:
        low, high = sorted(np.quantile(v, [0.5, 0.1, 0.9]).tolist() for v in (here, there))
        if high[0] > OTHER_UNIT * low[0] and high[1] > low[2]:
            note = (
                f"Column {training.name!r} is typically {np.median(there):.3g} in training, but "
                f"{np.median(here):.3g} in the external cohort. Check its unit."
            )
            warn_of([note])
    return numbers


def _like_factor(column: pd.Series, training: pd.Series, is_open: bool) -> pd.Categorical:
    levels = training.dtype.categories.tolist()
    codes = level_codes(column, levels)
    unseen = codes == len(levels)
    problem = f"is a level that was never seen in training, which had {listed(levels)}"
    refuse_cells(column, unseen & (not is_open), problem)
    if unseen.any():
        others = Cells(column[unseen]).factor()
        codes[unseen] += others.codes
        levels += others.categories.tolist()
    dtype = type(training.dtype)(pd.Index(levels, dtype=str), training.dtype.ordered)
    return pd.Categorical.from_codes(codes, dtype=dtype)


def select_columns(data: object, names: Collection[str]) -> pd.DataFrame:
    """The named columns, in that order."""
    table = respelled(as_table(data), names)
    if lacking := [name for name in names if name not in table.columns]:
        raise DataError(f"The model needs columns that the table lacks: {listed(lacking)}.")
    return table if table.columns.tolist() == list(names) else table[list(names)]
