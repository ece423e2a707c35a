"""A hospital's export as patients, and as each test's dated readings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.data.cells import Cells
from bayesel.data.columns import as_numbers
from bayesel.data.dates import holds_dates
from bayesel.data.labels import EVERY_COLUMN, find_name, is_missing, label_key, match_name
from bayesel.data.limits import require_columns
from bayesel.data.numerals import Kind
from bayesel.data.reading import Source
from bayesel.data.units import unit_key
from bayesel.errors import DataError, Message, counted, listed

MICROSECONDS_A_DAY = 86_400e6  # times stay whole numbers, so that a window's edge is exact
SERIAL_OF_1970 = 25_569  # how spreadsheets number that day


@dataclass(frozen=True)
class Readings:
    """One test's readings. `sides` is -1 for `<5`, and `levels` names a text result's codes."""

    patients: np.ndarray
    times: np.ndarray
    values: np.ndarray
    sides: np.ndarray
    levels: pd.CategoricalDtype | None = None

    def take(self, rows: np.ndarray) -> "Readings":
        arrays = (self.patients, self.times, self.values, self.sides)
        patients, times, values, sides = (array[rows] for array in arrays)
        return Readings(patients, times, values, sides, self.levels)

    @property
    def nudged(self) -> np.ndarray:
        """The values, with `>2000` just above 2000, so that it falls beyond a bound there."""
        return np.nextafter(self.values, self.values + self.sides)


def _identifiers(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's code, and each code's ID by its key. Spreadsheets strip leading zeros."""
    cells = Cells(column)
    keys = [None if is_missing(t) else t.casefold().lstrip("0") for t in cells.texts]
    codes, distinct = pd.factorize(np.array(keys, object))
    spelled = dict(zip(keys[::-1], cells.texts[::-1], strict=True))
    return cells.per_row(codes, -1), pd.Series([spelled[key] for key in distinct], distinct, str)


class Records:
    """`patients` numbers the patient of each laboratory row, and is -1 where there is none."""

    def __init__(
        self,
        labs: Source,
        people: Source | None,
        columns: tuple[str, str, str | None, str | None],
    ) -> None:
        self.labs, self.people = labs, people
        self.notes: list[str] = []
        self.units: dict[str, str | None] = {}
        patient, time, test, value = columns
        names = list(labs.cells.columns)
        self.patient, self.time = (
            find_name(patient, names, "patient"),
            find_name(time, names, "time"),
        )
        if (test is None) != (value is None):
            raise DataError("Give both test and value for a long table, or neither for a wide one.")
        self.test = test and find_name(test, names, "test")
        self.value = value and find_name(value, names, "value")
        self.unit = test and (match_name("unit", names) or match_name("units", names))
        self.used = {self.patient, self.time, self.test, self.value, self.unit}
        self.patients, self.ids = _identifiers(labs.cells[self.patient])
        self._fill_down()
        self._owners = self.patients
        if people is not None:
            self._join(people, find_name(patient, people.cells.columns, "patient (in patients)"))
        self.is_dated = holds_dates(labs.cells[self.time])
        self.day = MICROSECONDS_A_DAY if self.is_dated else 1.0
        self.times = self._times(labs, labs.cells[self.time])

    def __len__(self) -> int:
        return len(self.ids)

    def naming(self, patients: np.ndarray) -> Message:
        """A few of these patients' IDs in brackets, which an anonymous text leaves out."""
        return Message(f" ({listed(self.ids[patients], 3)})", anonymous="")

    def _fill_down(self) -> None:
        """Only if no ID is given twice: otherwise a blank may be anyone's."""
        given = self.patients >= 0
        if not given.any():
            raise DataError(f"patient: column {self.patient!r} is empty.")
        if not given.all() and given.sum() == len(self.ids):
            self.patients = np.maximum.accumulate(self.patients)
            filled = int(((self.patients >= 0) & ~given).sum())
            self.notes.append(f"{counted(filled, 'row')} took the patient of the row above.")

    def _join(self, people: Source, name: str) -> None:
        self.used.add(name)
        self._owners, ids = _identifiers(people.cells[name])
        if blank := int((self._owners < 0).sum()):
            self.notes.append(f"Left out {counted(blank, 'row')} of patients without an ID.")
        position = ids.index.get_indexer(self.ids.index)
        if (position < 0).all():
            raise DataError(
                f"The two tables share no patient: the readings have {listed(self.ids, 3)}, and "
                f"the patients {listed(ids, 3)}."
            )
        if len(strangers := self.ids[position < 0]):
            names = Message(listed(strangers), anonymous=counted(len(strangers), "ID"))
            self.notes.append("These have readings, but are not in patients: " + names + ".")
        self.patients, self.ids = np.append(position, -1)[self.patients], ids

    def _times(self, source: Source, column: pd.Series) -> np.ndarray:
        if holds_dates(column):
            if not self.is_dated:
                raise DataError(
                    f"Column {column.name!r} holds dates, but {self.time!r} holds numbers. Save "
                    "both as dates, or both as days."
                )
            stamps = source.dates(column).to_numpy()
            return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64))
        numbers = as_numbers(source.read(column))
        seen = numbers[~np.isnan(numbers)]
        if not self.is_dated:
            if len(seen) and seen.min() > 19_000_000:
                raise DataError(
                    f"Column {column.name!r} holds neither days nor dates as 2020-03-25."
                )
            return numbers
        if ((seen < 10_000) | (seen > 80_000)).any():
            raise DataError(f"Column {column.name!r} holds numbers, but {self.time!r} holds dates.")
        if len(seen):
            self.notes.append(f"Column {column.name!r} is read as a spreadsheet's serial dates.")
        return np.round((numbers - SERIAL_OF_1970) * 86_400) * 1e6

    def as_precise_as(self, times: np.ndarray, other: np.ndarray) -> np.ndarray:
        """`times` without their hours if `other` has none, so that whole days are compared."""
        has_hours = not self.is_dated or (other[np.isfinite(other)] % self.day).any()
        return times if has_hours else np.floor(times / self.day) * self.day

    @property
    def columns(self) -> list[str]:
        tables = [source.cells for source in (self.people, self.labs) if source is not None]
        return list(dict.fromkeys(name for table in tables for name in table.columns))

    def _home(self, name: str) -> tuple[Source, np.ndarray]:
        if self.people is not None and name in self.people.cells:
            return self.people, self._owners
        return self.labs, self.patients

    def fact(self, name: str, as_time: bool = False) -> pd.Series:
        """A column that has one value per patient, even if only one of their rows gives it."""
        source, owners = self._home(name)
        codes = Cells(source.cells[name]).codes
        rows = np.flatnonzero((owners >= 0) & (codes >= 0))
        rows = rows[~pd.Index(owners[rows] * (codes.max() + 1) + codes[rows]).duplicated()]
        cells = source.cells[name].iloc[rows]
        values = pd.Series(self._times(source, cells)) if as_time else source.read(cells)
        pairs = pd.DataFrame({"patient": owners[rows], "value": values.array})
        pairs = pairs.dropna().drop_duplicates()
        if (again := pairs["patient"].duplicated()).any():
            patient = pairs["patient"][again].iloc[0]
            found = cells.iloc[pairs.index[pairs["patient"] == patient]]
            whose = f"patient {self.ids.iloc[patient]!r} has {listed(found, 3)}"
            raise DataError(
                f"Column {name!r} should have one value per patient, but "
                + Message(whose, anonymous="a patient has several")
                + ". Give each admission an ID of its own, or keep only one."
            )
        return pairs.set_index("patient")["value"].reindex(range(len(self))).rename(name)

    @cached_property
    def facts(self) -> list[str]:
        """The columns that describe patients: in their own table, or repeated on all their rows."""
        given = [] if self.people is None else list(self.people.cells.columns)
        rows = np.flatnonzero(self.patients >= 0)
        patients = self.patients[rows]
        if len(rows) < 1.5 * len(pd.unique(patients)):  # too few repeats to tell a test from a fact
            return given
        first = np.zeros(len(self), int)
        first[patients[::-1]] = rows[::-1]

        def repeats(column: pd.Series, some: slice) -> bool:
            own, firsts = (column.iloc[at[some]].array for at in (rows, first[patients]))
            return bool(own.equals(firsts))

        return given + [
            name
            for name, column in self.labs.cells.items()
            if name not in (*given, *self.used)
            and repeats(column, slice(1000))
            and repeats(column, slice(None))
            and column.notna().mean() > 0.5
        ]

    @cached_property
    def long_tests(self) -> dict[str, np.ndarray]:
        """Each test's rows. Here "NA" is sodium, and only a blank is missing."""
        if self.test is None:
            return {}
        cells = Cells(self.labs.cells[self.test])
        names: dict[str, str] = {}
        for at in np.argsort(-cells.counts, kind="stable"):
            if cells.texts[at]:
                names.setdefault(label_key(cells.texts[at]), cells.texts[at])
        require_columns(len(names), f"One column for each value of {self.test!r}: the table")
        keys = sorted(names)
        codes = cells.per_row(pd.Index(keys).get_indexer([*map(label_key, cells.texts)]), -1)
        order = np.argsort(codes.astype(np.int16), kind="stable")
        unnamed, *rows = np.split(order, np.searchsorted(codes[order], range(len(keys))))
        if len(unnamed):
            self.notes.append(f"Left out {counted(len(unnamed), 'row')} without a test's name.")
        return {names[key]: own for key, own in zip(keys, rows, strict=True)}

    def cells_of(self, test: str) -> tuple[np.ndarray, pd.Series]:
        """The rows that hold a result of this test, and those results as typed."""
        if test not in self.long_tests:
            rows = np.flatnonzero(self.labs.cells[test].notna())
            return rows, self.labs.cells[test].iloc[rows]
        rows = self.long_tests[test]
        options = self.labs.options.within([test])
        own = {name: codes for name, codes in options.missing.items() if name != EVERY_COLUMN}
        table = self.labs.cells[self.value].iloc[rows].to_frame(test)
        table, notes = replace(options, missing=own, drop=()).applied(table)
        self.notes += notes
        filled = table[test].notna().to_numpy()
        return rows[filled], table[test][filled]

    def readings(self, rows: np.ndarray, cells: pd.Series, usable: np.ndarray) -> Readings:
        """The `usable` results. All the others, too, show whether the test gives numbers."""
        sides, levels = np.zeros(len(rows), np.int8), None
        if cells.dtype.kind != "O":
            values = as_numbers(cells)
        elif _are_results(typed := Cells(cells, self.labs.marks)):
            values, sides = typed.numbers(), typed.per_row(typed.numerals["side"], 0)
            self.notes += typed.number_notes()
        else:
            factor = typed.factor()
            self.notes += typed.factor_notes()
            values, levels = np.where(factor.codes < 0, np.nan, factor.codes), factor.dtype
        known = usable & ~np.isnan(values)
        self._require_one_unit(str(cells.name), rows[known])
        return Readings(self.patients[rows], self.times[rows], values, sides, levels).take(known)

    def _require_one_unit(self, test: str, rows: np.ndarray) -> None:
        if not self.unit:
            return
        units = Cells(self.labs.cells[self.unit].iloc[rows]).factor().categories
        self.units[test] = next(map(str, units), None)
        if len({unit_key(str(unit)) for unit in units}) > 1:
            raise DataError(
                f"Test {test!r} comes in the units {listed(units)}. Convert it to one, or, if "
                f"they mean the same, drop the column {self.unit!r}."
            )


def _are_results(cells: Cells) -> bool:
    """A laboratory's `<5` is a number even if it has no plain number beside it."""
    if isinstance(cells.column.dtype, pd.CategoricalDtype):
        return False
    return cells.is_numeric or not cells.rows_of[Kind.TRUTH :].any()
