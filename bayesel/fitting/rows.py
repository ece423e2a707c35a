"""What the user gives for each row beside X: its patient, and its weight or count."""

import re
from collections.abc import Collection, Sized
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesel.data.columns import complete_numbers, predictor_table
from bayesel.data.findings import refuse_rows
from bayesel.data.frames import as_pandas
from bayesel.data.labels import is_missing, label_text
from bayesel.data.roles import IDENTIFIER, may_name_identifier
from bayesel.errors import DataError, listed, require_known
from bayesel.families import Family, Outcome
from bayesel.runtime import Array

FEWEST_PATIENTS = 20
MOST_ROWS_EACH = 20
_PATIENT = re.compile(r"^id$|pat|pt|pid|subj|participant|person|mrn|seqn|nhs", re.IGNORECASE)


def per_row(values: object, table: pd.DataFrame, option: str) -> pd.Series:
    """A value for each row, given as such or as the name of a column of X."""
    if isinstance(values, str):
        require_known(values, list(table.columns), option)
        return table[values]
    values = as_pandas(values)
    if not isinstance(values, Sized) and hasattr(values, "__array__"):
        values = np.asarray(values)
    require_aligned(table, values, option)
    if np.ndim(values) != 1:  # type: ignore[arg-type]
        raise DataError(f"{option} must have one value for each row, not a table of them.")
    return pd.Series(np.asarray(values), index=table.index, name=option)


def require_aligned(table: pd.DataFrame, other: object, name: str) -> None:
    """Rows are paired by position, so row labels must not say that they pair otherwise."""
    if not isinstance(other, Sized):
        raise DataError(f"{name} must have a value for each row, not {other!r}.")
    if len(other) != len(table):
        raise DataError(f"X has {len(table)} rows but {name} has {len(other)}.")
    if not isinstance(other, pd.Series | pd.DataFrame) or other.index.equals(table.index):
        return
    ours, theirs = set(table.index), set(other.index)
    if ours == theirs:
        raise DataError(
            f"X and {name} have the same row labels in different orders. Put them in one order, "
            f"for instance with {name}.loc[X.index]."
        )
    # After a shuffled split, a table rebuilt by a scaler is numbered afresh, and no row was lost.
    indexes, counted = (table.index, other.index), pd.RangeIndex(len(table))
    renumbered = any(map(counted.equals, indexes))
    shuffled = not all(index.is_monotonic_increasing for index in indexes)
    if ours & theirs and not (renumbered and shuffled):
        raise DataError(
            f"X and {name} do not hold the same rows: only X has the row labels "
            f"{listed(sorted(ours - theirs, key=str), most=3)}, and only {name} has "
            f"{listed(sorted(theirs - ours, key=str), most=3)}. Drop rows from both together. If "
            f"they do pair by position, pass {name}.to_numpy()."
        )


@dataclass(frozen=True, eq=False)
class Weights:
    """A weight for each of the user's rows, and the column of X that held them, if one did."""

    values: Array
    sampled: bool = False
    column: str | None = None

    def applied(self, outcome: Outcome, rows: Array) -> Outcome:
        weighted = outcome.weighted(self.values[rows])
        return weighted.as_sample() if self.sampled else weighted


def read_weights(
    table: pd.DataFrame, families: Collection[Family], sample_weight: object, counts: object
) -> Weights:
    survey = {family.weights for family in families} - {None}
    offered = [("sample_weight", sample_weight), ("counts", counts)]
    offered += [("weights", name) for name in survey]
    options = [(option, value) for option, value in offered if value is not None]
    if not options:
        return Weights(np.ones(len(table)))
    if len(options) > 1:
        raise DataError("Give one set of weights: in the family, as sample_weight or as counts.")
    ((option, source),) = options
    given, column = per_row(source, table, option), source if isinstance(source, str) else None
    role = "count" if option == "counts" else "weight"
    values = complete_numbers(given.to_frame(), str(given.name), role)
    refuse_rows(given, values < 0, f"a {role} cannot be negative")
    if not values.any():
        raise DataError(f"{option}: every {role} is zero.")
    if option == "counts":
        refuse_rows(given, values % 1 != 0, "a count of patients must be a whole number")
        return Weights(values, False, column)
    if not survey and not np.ptp(values[values > 0]):  # equal weights only pick rows
        return Weights(1.0 * (values > 0), False, column)
    return Weights(values, True, column)


def read_groups(
    table: pd.DataFrame, rows: Array, groups: object, ignored: Collection[str]
) -> tuple[Array, str | None]:
    """The groups of these rows, and the identifier that gave them if the user named none."""
    if groups is not None:
        given = per_row(groups, table, "groups").iloc[rows]
        refuse_rows(given, given.isna().to_numpy(), "the group is missing")
        return pd.factorize(given)[0], None
    found = repeated_identifiers(table.iloc[rows], ignored)
    found = found or unnamed_identifiers(table.iloc[rows], ignored)
    if not found:
        return np.arange(len(rows)), None
    # A patient's identifier comes before a ward's or a visit's, and then the one of fewer groups.
    name = min(found, key=lambda name: (not _PATIENT.search(name), found[name].max()))
    return found[name], name


def repeated_identifiers(table: pd.DataFrame, ignored: Collection[str] = ()) -> dict[str, Array]:
    """Each row's group by each identifier that repeats, be it a column or a level of the index."""
    levels = [name for name in table.index.names if isinstance(name, str) and name not in table]
    names = [n for n in (*table.columns, *levels) if n not in ignored and may_name_identifier(n)]
    found = {}
    for name in names:
        column = table[name] if name in table else table.index.get_level_values(name).to_series()
        if column.is_unique or predictor_table(column.to_frame())[1].get(name) != IDENTIFIER:
            continue
        if column.dtype.kind == "O":
            texts = column.astype(object).map(label_text, na_action="ignore")
            column = texts.mask(texts.fillna("").map(is_missing))
        codes = pd.factorize(column)[0]
        # A row without an identifier is a patient of its own.
        codes = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
        if codes.max() + 1 < len(codes):
            found[name] = codes
    return found


def unnamed_identifiers(table: pd.DataFrame, ignored: Collection[str]) -> dict[str, Array]:
    """The same for text under any name, if its few rows for each value share their measurements."""
    found, numbers = {}, None
    for name, dtype in zip(table.columns.tolist(), table.dtypes, strict=True):
        if dtype.kind != "O" or name in ignored:
            continue
        codes, labels = pd.factorize(table[name])
        repeats = len(codes) - len(labels)
        if (codes < 0).any() or min(len(labels), repeats) < FEWEST_PATIENTS:
            continue
        if len(codes) > MOST_ROWS_EACH * len(labels):
            continue
        if numbers is None:
            numbers = table.select_dtypes("number").to_numpy(float, na_value=np.nan)
        first = numbers[np.unique(codes, return_index=True)[1]]
        shared = ~(np.abs(numbers - first[codes]) > 0).any(axis=0)
        # A flag or a class may well follow from a diagnosis. An age or a height does not.
        varied = [len(np.unique(one[~np.isnan(one)])) >= FEWEST_PATIENTS for one in first.T[shared]]
        if any(varied):
            found[name] = codes
    return found
