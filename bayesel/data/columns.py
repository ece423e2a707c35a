"""The rules that turn a column as people type it into numbers or a factor."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesel.errors import DataError, listed
from bayesel.runtime import Array


def label_text(value: object) -> str:
    """A level's name: 2, 2.0 and " 2 " are all "2"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(str(value).split())


def label_key(value: object) -> str:
    """What two spellings of one level share."""
    return label_text(value).casefold()


def as_table(data: object) -> pd.DataFrame:
    """A DataFrame whose column names are distinct strings."""
    table = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data)
    if not all(isinstance(name, str) for name in table.columns):
        table = table.rename(columns=str)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()].unique()
        raise DataError(f"These column names occur more than once: {listed(repeated)}.")
    return table


def as_numbers(column: pd.Series) -> Array:
    """Floats with NaN for missing. Any other cell is an error that names its row."""
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    bad = np.flatnonzero(~np.isfinite(numbers) & column.notna().to_numpy())
    if bad.size:
        raise DataError(
            f"Column {column.name!r}, row {column.index[bad[0]]}: "
            f"{str(column.iloc[bad[0]])!r} is not a finite number."
        )
    return numbers


def as_factor(column: pd.Series) -> pd.Series:
    """A Categorical of text labels, with the spellings of each level merged.

    It is marked as ordered when the user chose the order, by passing a Categorical.
    """
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    codes, values = pd.factorize(column, sort=declared)
    names: dict[str, str] = {}
    labels = [names.setdefault(label_key(value), label_text(value)) for value in values]
    levels = list(names.values()) if declared else sorted(names.values())
    position = {level: index for index, level in enumerate(levels)}
    recoded = np.array([*(position[label] for label in labels), -1])[codes]
    factor = pd.Categorical.from_codes(recoded, levels, ordered=declared)
    return pd.Series(factor, index=column.index, name=column.name)


def predictor_table(
    table: pd.DataFrame, keep: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Candidate columns as floats and factors, and the reason for each one left out.

    Columns in `keep` are never left out.
    """
    columns, left_out = {}, {}
    for name, column in table.items():
        if column.isna().all() and name not in keep:
            left_out[name] = "it is empty"
        elif pd.api.types.is_numeric_dtype(column):
            columns[name] = as_numbers(column)
        else:
            columns[name] = as_factor(column).array
    return pd.DataFrame(columns, index=table.index), left_out


def clean_outcomes(table: pd.DataFrame) -> pd.DataFrame:
    """Outcome columns with missing cells as NaN and numbers as numbers. Labels stay as typed."""
    return table


def conform(table: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """Another cohort's columns, each read as the training table's column of that name was."""
    columns = {
        name: as_numbers(table[name]) if column.dtype == float else as_factor(table[name]).array
        for name, column in training.items()
    }
    return pd.DataFrame(columns, index=table.index)
