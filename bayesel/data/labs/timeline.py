"""When each patient's clock starts, and how it ends."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor
from bayesel.data.conditions import Condition
from bayesel.data.dates import holds_dates
from bayesel.data.labels import find_name, label_key, match_name
from bayesel.data.labs.records import Records
from bayesel.errors import DataError


def _time_of(records: Records, name: str, option: str) -> np.ndarray:
    column = find_name(name, records.columns, option)
    records.used.add(column)
    if column == records.time:
        raise DataError(f"{option}: {column!r} dates the readings. Name a date of the patient's.")
    return records.fact(column, as_time=True).to_numpy(float)


def _first_time(records: Records, text: str, option: str) -> np.ndarray:
    """When a condition first holds in each series: NaN if never, infinite if only undated."""
    names = [*records.long_tests, *records.labs.cells.columns]
    condition = Condition.parse(text, names, option)
    records.used.add(condition.column)
    rows, cells = records.cells_of(condition.column)
    if condition.relation:
        rows = rows[condition.holds(records.labs.read(cells)).to_numpy() == 1]
    first = np.full(len(records) + 1, np.nan)
    np.fmin.at(first, records.patients[rows], np.nan_to_num(records.times[rows], nan=np.inf))
    return first[:-1]


def _known(times: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(times), np.nan, times)


def key_dates(records: Records, texts: Sequence[str]) -> np.ndarray:
    """The latest of these dates, and NaN if one of them is missing."""
    if not texts:
        if records.is_dated or np.nanmin(records.times, initial=np.inf) > 10_000:
            raise DataError("key_date: name the date that the window starts from, as admission.")
        return np.zeros(len(records))
    dates = []
    for text in texts:
        name = match_name(text, records.columns)
        is_fact = name not in (None, records.time)
        dates.append((_time_of if is_fact else _first_time)(records, text, "key_date"))
    return _known(np.max(dates, axis=0))


@dataclass(frozen=True)
class Ending:
    """`happened` is 1, 0 or NaN. `event` is its time, and `end` that of the last follow-up."""

    happened: np.ndarray
    event: np.ndarray
    end: np.ndarray

    @property
    def last(self) -> np.ndarray:
        """The time from which readings are no longer known beforehand."""
        return np.fmin(self.event, self.end)


def _component(
    records: Records, text: str, end: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Whether one kind of event happened to each patient, and when, if anything dates it."""
    what, dated = text, ""
    if "@" in text and not match_name(text, records.columns):
        what, _, dated = text.rpartition("@")
    if not what.strip():
        time = _time_of(records, dated, "outcome")
        return 1.0 - np.isnan(time), time
    if dated and find_name(dated, records.columns, "outcome") == records.time:
        time = _first_time(records, what, "outcome")
        return 1.0 - np.isnan(time), _known(time)
    condition = Condition.parse(what, records.columns, "outcome")
    records.used.add(condition.column)
    column = records.fact(condition.column)
    when = _time_of(records, dated, "outcome") if dated else end
    if condition.relation:
        return condition.holds(column).to_numpy(), when
    if (flags := _flags(column)) is not None:
        return flags, when
    if not dated and (holds_dates(column) or column.isna().all()):
        return _component(records, f"@{column.name}", end)
    # Numbers could be days or the codes of a status, and a guess would miscount the events.
    raise DataError(
        f"outcome: which value of {column.name!r} is the event? Say so, as in "
        f"'{column.name}={as_factor(column).cat.categories[-1]}'. If it gives the event's day, and "
        f"is blank without one, write '@{column.name}'."
    )


def _flags(column: pd.Series) -> np.ndarray | None:
    """A column of 1 and 0, or of yes and no, as numbers."""
    factor = as_factor(column).array
    meanings = {"1": 1.0, "true": 1.0, "0": 0.0, "false": 0.0}
    keys = [label_key(level) for level in factor.categories[:5]]
    if not keys or not set(keys) <= set(meanings):
        return None
    return np.array([*map(meanings.get, keys), np.nan])[factor.codes]


def ending(records: Records, outcome: Sequence[str], end: str | None, needs_time: bool) -> Ending:
    """The first of the `outcome` events. It is unknown if an event that matters has no date."""
    never = np.full(len(records), np.nan)
    ends = None if end is None else _time_of(records, end, "end")
    flags, times = [np.zeros(len(records))], [never]
    undated = np.zeros(len(records), bool)
    for text in outcome:
        happened, time = _component(records, text, ends)
        if time is None and needs_time:
            raise DataError(
                f"outcome: nothing dates {text!r}, so readings taken after it cannot be left out. "
                f"Name the end of follow-up (end=), or the event's date, as in '{text}@DATE'.",
                options=["end"],
            )
        time = never if time is None else time
        undated |= (happened == 1) & np.isnan(time) & needs_time
        flags.append(happened)
        times.append(np.where(happened == 1, time, np.nan))
    happened = np.where(np.nanmax(flags, axis=0) == 1, 1, np.max(flags, axis=0))
    first = np.fmin.reduce(times, axis=0)
    return Ending(np.where(undated, np.nan, happened), first, never if ends is None else ends)


def days_between(records: Records, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """A `stop` at midnight sharp is a date without hours, and counts whole days."""
    if records.is_dated:
        start = np.where(stop % records.day == 0, start - start % records.day, start)
    return (stop - start) / records.day
