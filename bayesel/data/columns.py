"""The rules that turn a column as people type it into numbers or a factor.

They are the same for a file and for a DataFrame, and they run inside every fit.
"""

import warnings
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from bayesel.data.cells import NOT_FINITE, Cells
from bayesel.data.dates import are_dates
from bayesel.data.findings import refuse_cells, refuse_rows
from bayesel.data.floats import is_narrow, widened
from bayesel.data.frames import refuse_complex
from bayesel.data.labels import is_missing, label_key
from bayesel.data.limits import require_columns
from bayesel.data.roles import (
    DATE,
    IDENTIFIER,
    factor_role,
    is_named_identifier,
    number_role,
)
from bayesel.data.spellings import match_labels
from bayesel.errors import BayeselWarning, DataError


def as_floats(column: pd.Series) -> np.ndarray:
    """A column of a numeric type as floats, and durations in days."""
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if is_narrow(column):
        return widened(column.to_numpy(np.float32, na_value=np.nan))
    return column.to_numpy(float, na_value=np.nan)


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats with NaN for missing, and durations in days. Any other cell is an error."""
    values = column.values  # every fold reads its columns again, so this is worth a short cut
    if values.dtype == np.float64 and not np.count_nonzero(np.isinf(values)):
        return values
    if column.dtype.kind not in "biufm":
        return Cells(column).numbers()
    numbers = as_floats(column)
    refuse_cells(column, np.isinf(numbers), NOT_FINITE)
    return numbers


def as_factor(column: pd.Series) -> pd.Series:
    """A Categorical of text labels, with the spellings of each level merged unless it was one.

    It is marked as ordered when the user chose the order, by passing a Categorical, and when
    its levels are laboratory bands, which start at "normal".
    """
    return pd.Series(Cells(column).factor(), index=column.index, name=column.name, copy=False)


def level_codes(
    column: pd.Series, levels: Sequence[str], key: Callable[[str], str] = label_key
) -> np.ndarray:
    """Each row's position in `levels`: -1 if it is missing, and `len(levels)` if it is none.

    Each cell is matched by itself, so that a row reads the same whatever rows come with it.
    """
    if isinstance(factor := column.array, pd.Categorical):
        # Every fold reads its columns again, so this is worth a short cut.
        places = {level: at for at, level in reversed(list(enumerate(levels)))}
        known = [places.get(name) for name in factor.categories.tolist()]
        if None not in known:
            return np.array([*known, -1])[factor.codes]
    cells = Cells(column)
    found = match_labels(cells.labels, levels, key)
    codes = [
        -1 if is_missing(label) and label not in levels else len(levels) if at is None else at
        for label, at in zip(cells.labels, found, strict=True)
    ]
    return cells.per_row(np.array(codes, int), -1)


def warn_of(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, BayeselWarning, stacklevel=3)


def as_predictor(column: pd.Series, kept: bool = False) -> np.ndarray | pd.Categorical | str:
    """The column's values, or the reason for leaving it out."""
    name = str(column.name)
    if column.dtype.kind in "biufm":
        numbers = as_numbers(column)
        return (not kept and number_role(name, numbers)) or numbers
    cells = Cells(column)
    first = cells.distinct(np.arange(min(len(cells.values), 20)))
    if column.dtype.kind == "M" or (not cells.declared and are_dates(first)):
        if kept:
            raise DataError(f"Column {name!r} holds dates. Use the days between two dates instead.")
        return DATE
    filled = int(cells.counts.sum())
    if not cells.is_factor and (cells.is_numeric or cells.is_truth) and not cells.is_coded:
        if not kept and is_named_identifier(name, len(cells.values), filled):
            return IDENTIFIER
        numbers = cells.numbers()
        warn_of(cells.number_notes())
        if cells.is_quoted and not (numbers[~np.isnan(numbers)] % 1).any():
            advice = "If they are codes, make it a Categorical."
            warn_of([f"Column {name!r} is text, but its many values are read as numbers. {advice}"])
        return (not kept and number_role(name, numbers)) or numbers
    factor = cells.factor()
    levels, filled = len(factor.categories), int((factor.codes >= 0).sum())
    role = None if kept else factor_role(name, levels, filled, len(factor))
    if not role or levels == 1:
        warn_of(cells.factor_notes())
    return role or factor


def _as_labels(column: pd.Series) -> pd.Categorical:
    cells = Cells(column)
    warn_of(cells.factor_notes())
    return cells.factor()


def predictor_table(
    table: pd.DataFrame, keep: Collection[str] = (), labels: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Candidate columns as floats and factors, and the reason for each one left out.

    Columns in `keep` are never left out. Those in `labels` are factors, whatever they hold.
    """
    require_columns(table.shape[1])
    refuse_complex(table)
    read = {
        name: _as_labels(column) if name in labels else as_predictor(column, name in keep)
        for name, column in table.items()
    }
    left_out = {name: reason for name, reason in read.items() if isinstance(reason, str)}
    columns = {name: values for name, values in read.items() if name not in left_out}
    return pd.DataFrame(columns, index=table.index), left_out


def clean_outcomes(table: pd.DataFrame) -> pd.DataFrame:
    """Outcome columns with numbers as numbers, and NaN where a cell gives no outcome.

    Labels stay as typed. "Unknown" is a category only if the column is a Categorical.
    """
    refuse_complex(table)
    cleaned = table.copy(deep=False)
    for name, column in table.items():
        if column.dtype.kind == "m" or is_narrow(column):
            cleaned[name] = as_numbers(column)
        if column.dtype.kind != "O":
            continue
        cells = Cells(column)
        if not cells.is_factor and cells.is_numeric:
            cleaned[name] = compact(cells.numbers())
            warn_of(cells.number_notes())
            continue
        warn_of(cells.factor_notes())
        blank = np.array([is_missing(text) for text in cells.texts], bool)
        gaps = blank if cells.is_factor else cells.unanswered
        if gaps.any():
            cleaned[name] = column.mask(cells.per_row(gaps, True))
        note_unanswered(cells, gaps & ~blank)
    return cleaned


def note_unanswered(cells: Cells, gaps: np.ndarray) -> None:
    if gaps.any():
        warn_of([cells.note(gaps, "read as missing")])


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
