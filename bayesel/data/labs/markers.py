"""Each test's one reading per patient, with an account of every reading that was not used."""

import numpy as np
import pandas as pd

from bayesel.data.dates import holds_dates
from bayesel.data.labels import EVERY_COLUMN, find_name, find_names, match_name
from bayesel.data.labs.criteria import Criteria
from bayesel.data.labs.ranges import NormalRange, Ranges
from bayesel.data.labs.records import Readings, Records
from bayesel.data.labs.summaries import RULES, Derived, summarise
from bayesel.data.roles import is_named_identifier, may_name_identifier
from bayesel.errors import DataError, counted, listed

FATES = (
    "of no known patient",
    "without a time",
    "of a patient without a key date",
    "before the window",
    "after the window",
    "at or after the outcome or the end of follow-up",
    "within the window",
)
USABLE = len(FATES) - 1


def row_fates(
    records: Records, criteria: Criteria, key: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """Each row's position in `FATES`."""
    times = records.times
    key, last = (records.as_precise_as(when, times)[records.patients] for when in (key, last))
    since = times - key
    tests = [
        records.patients < 0,
        np.isnan(times),
        np.isnan(key),
        since < criteria.window[0] * records.day,
        since > criteria.window[1] * records.day,
        (times >= last) & (not criteria.after_outcome),
    ]
    return np.select(tests, range(USABLE), USABLE)


def _may_be_test(column: pd.Series) -> bool:
    name = str(column.name)
    if may_name_identifier(name) and is_named_identifier(name, column.nunique(), column.count()):
        return False
    return not holds_dates(column)


class Markers:
    """`names` lists the tests that were asked for, or else all, and then the derived markers."""

    def __init__(
        self, records: Records, criteria: Criteria, fates: np.ndarray, ranges: Ranges | None
    ) -> None:
        self._records, self._fates, self._ranges = records, fates, ranges
        self.kept = find_names(criteria.keep, records.columns, "keep")
        self.known = self._tests()
        if not self.known:
            raise DataError("The table holds no test. For a long table, give test and value.")
        self._derived = {
            name: Derived.parse(text, self.known) for name, text in criteria.derive.items()
        }
        if clash := [name for name in self._derived if name in self.known]:
            raise DataError(f"derive: {listed(clash)} is the name of a test already.")
        self.known += self._derived
        options = records.labs.options.within(self.known)
        gone = {*find_names(options.drop, self.known, "drop"), *records.used}
        self.names = [name for name in self.known if name not in gone]
        self.asked = list(self._derived)
        if criteria.tests is not None:
            named = find_names(criteria.tests, self.known, "tests")
            self.names = self.asked = list(dict.fromkeys([*named, *self._derived]))
        self._rules = {
            name if name == EVERY_COLUMN else find_name(name, self.known, "reading"): rule
            for name, rule in criteria.reading.items()
        }
        self._sex = self._sexes(criteria.sex)
        self._cells: dict[str, tuple[np.ndarray, pd.Series]] = {}
        self._chosen: dict[str, Readings] = {}
        self._read: dict[str, Readings] = {}
        self.account = np.zeros(len(FATES), int)

    def _tests(self) -> list[str]:
        records = self._records
        if records.test is not None:
            return list(records.long_tests)
        taken = {*records.used, *self.kept, *records.facts}
        columns = records.labs.cells.items()
        return [name for name, column in columns if name not in taken and _may_be_test(column)]

    def _sexes(self, name: str | None) -> pd.Series:
        records, ranges = self._records, self._ranges
        if ranges is not None:
            strange = [test for test in ranges.tests if not match_name(test, self.known)]
            if len(strange) == len(ranges.tests):
                find_name(strange[0], self.known, "ranges")
            if strange:
                records.notes.append(
                    f"These ranges match no test: {listed(dict.fromkeys(strange))}."
                )
        if ranges is None or not any(ranges.sexes):
            if name is not None:
                raise DataError("sex applies to ranges that differ by sex, and there are none.")
            return pd.Series(np.nan, range(len(records)))
        name = name or match_name("sex", records.columns) or match_name("gender", records.columns)
        if name is None:
            raise DataError(
                "Some ranges differ by sex: name its column with sex=.", options=["sex"]
            )
        return records.fact(find_name(name, records.columns, "sex"))

    def _typed(self, test: str) -> tuple[np.ndarray, pd.Series]:
        """A test's rows and results as typed, each counted once under its fate."""
        if test not in self._cells:
            rows, cells = self._records.cells_of(test)
            self.account += np.bincount(self._fates[rows], minlength=len(FATES))
            self._cells[test] = rows, cells
        return self._cells[test]

    def tested(self, test: str) -> np.ndarray:
        """The patients with anything in the window, found without reading a rare test's cells."""
        if test in self._derived:
            return self.chosen(test).patients
        rows = self._typed(test)[0]
        return pd.unique(self._records.patients[rows[self._fates[rows] == USABLE]])

    def _readings(self, test: str) -> Readings:
        if test not in self._read:
            if derived := self._derived.get(test):
                readings = derived.of(self._readings(derived.left), self._readings(derived.right))
                if broken := int((~np.isfinite(readings.values)).sum()):
                    note = f"{test!r}: left out {counted(broken, 'reading')} divided by zero."
                    self._records.notes.append(note)
                self._read[test] = readings.take(np.isfinite(readings.values))
            else:
                rows, cells = self._typed(test)
                self._read[test] = self._records.readings(rows, cells, self._fates[rows] == USABLE)
        return self._read[test]

    def normal(self, test: str) -> NormalRange | None:
        if self._ranges is None:
            return None
        return self._ranges.of(test, self._sex, self._records.units.get(test))

    def _rule(self, test: str) -> str:
        return self._rules.get(test, self._rules.get(EVERY_COLUMN, RULES[0]))

    def chosen(self, test: str) -> Readings:
        if test not in self._chosen:
            readings, normal = self._readings(test), self.normal(test)
            if normal is not None and readings.levels is not None:
                raise DataError(f"ranges: {test!r} has text results, which no range can grade.")
            if normal is not None:
                unknown = np.isnan(normal.bounds[np.unique(readings.patients), 0]).sum()
                if unknown:
                    self._records.notes.append(
                        f"{test!r}: {counted(unknown, 'patient')} of unknown sex cannot be graded."
                    )
            self._chosen[test] = summarise(test, readings, self._rule(test), normal)
        return self._chosen[test]

    def column(self, test: str, banded: bool) -> pd.Series:
        chosen, size = self.chosen(test), len(self._records)
        if banded and (normal := self.normal(test)):
            untold = np.setdiff1d(self._readings(test).patients, chosen.patients)
            bands = normal.bands(chosen.patients, chosen.nudged)
            bands[untold] = np.nan
            return pd.Series(bands, name=test)
        values = np.full(size, np.nan)
        values[chosen.patients] = chosen.values
        if chosen.levels is None:
            return pd.Series(values, name=test)
        codes = np.nan_to_num(values, nan=-1).astype(int)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=chosen.levels), name=test)

    def _dated(self, test: str, patient: int) -> Readings:
        if derived := self._derived.get(test):
            found = derived.of(*(self._dated(t, patient) for t in (derived.left, derived.right)))
            return found.take(np.isfinite(found.values))
        records, (rows, cells) = self._records, self._typed(test)
        own = (records.patients[rows] == patient) & ~np.isnan(records.times[rows])
        return records.readings(rows, cells, own)

    def series(self, test: str, patient: int) -> tuple[Readings, np.ndarray]:
        """A patient's readings, in the window or not, and which of them the table's value uses."""
        every = self._dated(test, patient)
        used = self._readings(test) if self._rule(test) == "mean" else self.chosen(test)
        used = used.take(used.patients == patient)
        same = (every.times[:, None] == used.times) & (every.values[:, None] == used.values)
        return every, same.any(axis=1)
