"""The rules that turn a column as people type it into numbers or a factor.

They are the same for a file and for a DataFrame, and they run inside every fit.
"""

import warnings
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from bayesel.data.cells import Cells, refuse_cells, refuse_rows
from bayesel.data.dates import are_dates
from bayesel.data.labels import is_missing
from bayesel.data.limits import MOST_LEVELS, require_columns
from bayesel.data.roles import DATE, IDENTIFIER, factor_role, is_named_identifier, number_role
from bayesel.errors import BayeselWarning, DataError, listed


def as_table(data: object) -> pd.DataFrame:
    """A DataFrame whose column names are distinct strings."""
    table = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data)
    if not all(isinstance(name, str) for name in table.columns.tolist()):
        table = table.rename(columns=str)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()].unique()
        raise DataError(f"These column names occur more than once: {listed(repeated)}.")
    return table


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats with NaN for missing, and durations in days. Any other cell is an error."""
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind not in "biuf":
        return Cells(column).numbers()
    numbers = column.to_numpy(float, na_value=np.nan)
    refuse_cells(column, np.isinf(numbers), "is not a finite number. Correct or empty the cell")
    return numbers


def as_factor(column: pd.Series) -> pd.Series:
    """A Categorical of text labels, with the spellings of each level merged.

    It is marked as ordered when the user chose the order, by passing a Categorical, and when
    its levels are laboratory bands, which start at "normal".
    """
    return pd.Series(Cells(column).factor(), index=column.index, name=column.name, copy=False)


def warn_of(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, BayeselWarning, stacklevel=3)


def _predictor(column: pd.Series, kept: bool) -> np.ndarray | pd.Categorical | str:
    """The column's values, or the reason for leaving it out."""
    name = str(column.name)
    if column.dtype.kind in "biufm":
        numbers = as_numbers(column)
        return (not kept and number_role(name, numbers)) or numbers
    cells = Cells(column)
    if column.dtype.kind == "M" or (not cells.declared and are_dates(cells.values[:20].tolist())):
        if kept:
            raise DataError(f"Column {name!r} holds dates. Use the days between two dates instead.")
        return DATE
    filled = int(cells.counts.sum())
    if not isinstance(column.dtype, pd.CategoricalDtype) and (cells.is_numeric or cells.is_truth):
        if not kept and is_named_identifier(name, len(cells.values), filled):
            return IDENTIFIER
        numbers = cells.numbers()
        warn_of(cells.number_notes())
        return (not kept and number_role(name, numbers)) or numbers
    factor = cells.factor()
    levels, filled = len(factor.categories), int((factor.codes >= 0).sum())
    if kept and levels > MOST_LEVELS:
        raise DataError(f"Column {name!r} has {levels:,} levels, and the limit is {MOST_LEVELS}.")
    return (not kept and factor_role(name, levels, filled, len(factor))) or factor


def predictor_table(
    table: pd.DataFrame, keep: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Candidate columns as floats and factors, and the reason for each one left out.

    Columns in `keep` are never left out.
    """
    require_columns(table.shape[1])
    read = {name: _predictor(column, name in keep) for name, column in table.items()}
    left_out = {name: reason for name, reason in read.items() if isinstance(reason, str)}
    columns = {name: values for name, values in read.items() if name not in left_out}
    return pd.DataFrame(columns, index=table.index), left_out


def clean_outcomes(table: pd.DataFrame) -> pd.DataFrame:
    """Outcome columns with missing cells as NaN and numbers as numbers. Labels stay as typed."""
    cleaned = table.copy(deep=False)
    for name, column in table.items():
        if column.dtype.kind == "m":
            cleaned[name] = as_numbers(column)
        if column.dtype.kind != "O":
            continue
        cells = Cells(column)
        if not isinstance(column.dtype, pd.CategoricalDtype) and cells.is_numeric:
            cleaned[name] = compact(cells.numbers())
            warn_of(cells.number_notes())
        elif any(gaps := [is_missing(text) for text in cells.texts]):
            cleaned[name] = column.mask(cells.per_row(np.array(gaps), True))
    return cleaned


def compact(numbers: np.ndarray) -> np.ndarray:
    """Whole numbers without gaps as integers, so that they print as they were typed."""
    whole = (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
    return numbers.astype(np.int64) if whole else numbers


def complete_numbers(table: pd.DataFrame, column: str, role: str) -> np.ndarray:
    """A column that every row must have."""
    if column not in table.columns:
        raise DataError(f"The {role} column {column!r} is not in the table.")
    values = as_numbers(table[column])
    refuse_rows(table[column], np.isnan(values), f"the {role} is missing")
    return values
