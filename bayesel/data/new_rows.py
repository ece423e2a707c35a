"""New rows, read by the notation of the training rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.data.cells import NOT_FINITE, Cells, Fault, Marks, coded_missing
from bayesel.data.columns import as_floats, warn_of
from bayesel.data.conforming import respelled
from bayesel.data.findings import Finding, bad_cells, reasons
from bayesel.data.frames import as_table
from bayesel.data.notation import Notation, Record, record_of, remember
from bayesel.data.numerals import Kind
from bayesel.data.units import unit_as_typed, unit_key
from bayesel.errors import Message, counted, listed


def read_like(data: object, notations: Mapping[str, Notation]) -> pd.DataFrame:
    """The table with these columns read as in training. A cell that cannot be is an error.

    Numbers become floats, and missing codes become gaps. Columns that the table lacks, and those
    without a notation, are left alone. Reading the result again changes nothing.
    """
    table, findings = _read(data, notations, Marks())
    for finding in findings:
        finding.refuse(table.index)
    return table


def read_rows_like(
    data: object, notations: Mapping[str, Notation], marks: Marks | None = None
) -> tuple[pd.DataFrame, pd.Series]:
    """As `read_like`, with each row's reason for refusal, or "". A refused cell becomes a gap.

    `marks` are those of the file that the cells are from, if they are.
    """
    table, findings = _read(data, notations, marks or Marks())
    return table, pd.Series(reasons(findings, len(table)), table.index, str)


def _read(
    data: object, notations: Mapping[str, Notation], marks: Marks
) -> tuple[pd.DataFrame, list[Finding]]:
    given = as_table(data)
    table = respelled(given, list(notations)).copy(deep=False)
    findings = []
    for old, name, dtype in zip(given.columns, table.columns, table.dtypes, strict=True):
        known = notations.get(name)
        if known is None or not (known.numeric or known.missing):
            continue
        record, column = record_of(given, old), table[name]
        if known.missing and (coded := coded_missing(column, known.missing)).any():
            table[name] = column = column.mask(coded)
            cells = counted(int(coded.sum()), "cell")
            warn_of([f"Column {name!r}: {cells} of {listed(known.missing)} read as missing."])
        if not known.numeric:
            continue
        if dtype.kind in "biufm":
            values, found = _from_numbers(column, known, record)
        else:
            values, found = _from_text(column, known, record, marks)
        refused = np.zeros(len(column), bool)
        for bad, problem in found:
            if (bad := bad & ~refused).any():
                findings.append(bad_cells(column, bad, problem))
                refused |= bad
        if dtype != np.float64 or refused.any() or known.scale != record.notation.scale:
            table[name] = np.where(refused, np.nan, values)
    return remember(table, {}), findings


def _in_training_unit(
    values: np.ndarray, here: np.ndarray, own: Notation, in_cells: bool, known: Notation
) -> tuple[np.ndarray, list[Fault]]:
    """The values with those `here` rescaled from their `own` unit, or else refused for it."""
    if not own.unit or not (known.unit or in_cells):
        return values, []
    if unit_key(own.unit) == unit_key(known.unit):
        return np.where(here, values * (known.scale / own.scale), values), []
    why = "the training values stated no unit. Give the number alone, in the unit that they had"
    if known.unit:
        why = f"the model was fitted in {known.unit}. Convert it"
    return values, [(here, f"is in {own.unit}, but {why}")]


def _from_numbers(
    column: pd.Series, known: Notation, record: Record
) -> tuple[np.ndarray, list[Fault]]:
    values, own = as_floats(column), record.notation
    if column.dtype.kind == "m":
        own = replace(own, unit="days")
    values, faults = _in_training_unit(values, ~np.isnan(values), own, record.in_cells, known)
    faults.insert(0, (np.isinf(values), NOT_FINITE))
    swapped = {(own.decimal, known.thousands), (own.thousands, known.decimal)}
    if record.guessed and swapped & {(".", "."), (",", ",")}:
        mark = "," if known.thousands == "." or known.decimal == "," else "."
        problem = f"may be misread: training had the decimal mark {mark!r}. "
        advice = Message("Name this file's with read_table(decimal=)", options=["decimal"])
        faults.append((~np.isnan(values), problem + advice))
    return values, faults


def _from_text(
    column: pd.Series, known: Notation, record: Record, marks: Marks
) -> tuple[np.ndarray, list[Fault]]:
    cells = Cells(column, marks if marks.proved else known.marks(marks))
    values, faults = cells.distinct_numbers("Correct it, or leave it empty if it is unknown")
    typed = cells.numerals["unit"]
    for unit in dict.fromkeys(typed.tolist()):
        here = (typed == unit) & ~np.isnan(values)
        own = record.notation
        if unit:
            own = Notation(unit=unit_as_typed(cells.texts[int(np.argmax(here))], unit))
        values, other_unit = _in_training_unit(values, here, own, bool(unit), known)
        faults += other_unit
    warn_of(cells.number_notes(but=Kind.MEASURE))
    rows = [(cells.per_row(bad, False), problem) for bad, problem in faults]
    return cells.per_row(values, np.nan), rows
