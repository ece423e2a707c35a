"""Dates in common spellings. Whether the day or the month comes first is never guessed."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesel.data.findings import refuse_cells
from bayesel.data.labels import folded, is_missing, tidy
from bayesel.errors import Message

ORDERS = ("dmy", "mdy")
_NAMES = "january february march april may june july august september october november december"
_MONTH = "|".join(name[:end] for name in _NAMES.split() for end in range(3, len(name) + 1))
_DAY, _YEAR, _NTH = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:\d{4}|\d\d)", "(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"{_DAY}([-/.]){_DAY}\1{_YEAR}|\d{{4}}[-/.年](?:0?[1-9]|1[012])[-/.月]{_DAY}日?"
    rf"|{_DAY}{_NTH}[-/. ]*(?:{_MONTH})[-/., ]*{_YEAR}"
    rf"|(?:{_MONTH})[-/. ]*{_DAY}{_NTH}[-/, ]+{_YEAR}"
)
_PART = re.compile(rf"\d+|{_MONTH}")
_CLOCK = (
    r"(?:[ T,:]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
)
_STAMP = rf"^\s*(?P<day>.*?){_CLOCK}\s*$"
_ISO = "timestamp[us][pyarrow]"
_PLAIN_STAMP = r"^(?:[\d./-]+ \d\d?:\d\d(?::\d\d)?)?$"


def _parts(text: str) -> str:
    """A date's three parts as pandas can read them, such as "25 mar 2020", or else nothing."""
    text = folded(tidy(text))
    if not _DATE.fullmatch(text):
        return ""
    first, second, last = _PART.findall(text)
    if len(first) < 4 and len(last) == 2:  # clinical dates lie in the past
        last = f"20{last}" if 2000 + int(last) <= date.today().year + 1 else f"19{last}"
    return f"{first} {second} {last}"


def _both_ways(texts: list[str]) -> np.ndarray:
    """The day that each text means under each of `ORDERS`."""
    parts = np.array([_parts(text) for text in texts], object)
    *certain, day_first, month_first = (
        pd.to_datetime(parts, format=form, errors="coerce").to_numpy("M8[D]")
        for form in ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %m %Y", "%m %d %Y")
    )
    return np.fmin(np.column_stack([day_first, month_first]), np.fmin.reduce(certain)[:, None])


@lru_cache(maxsize=4096)
def is_date(text: str) -> bool:
    """Whether it is written as one. The calendar may still lack the day."""
    found = len(text) >= 6 and not text.replace(".", "", 1).isdigit() and re.match(_STAMP, text)
    return bool(found and _parts(found["day"]))


def are_dates(values: Iterable[object]) -> bool:
    """Whether most of a sample of distinct cells are dates."""
    texts = [text for value in values if not is_missing(text := tidy(str(value)))]
    return 2 * sum(map(is_date, texts)) > len(texts)


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return column.dtype.kind == "M"
    return are_dates(column.array.dropna()[:2000].unique()[:20].tolist())


def _split(column: pd.Series) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Each row's code among the distinct days, their texts, and each row's seconds in its day.

    pandas then parses each day once. Given a million whole stamps such as 25/03/2020 14:30 it
    takes 1.3 CPU seconds, four times as long, which would double the time of `prepare`.
    """
    cells = pa.chunked_array(pa.array(column.astype("str"))).combine_chunks().fill_null("")
    if pc.all(pc.match_substring_regex(cells, _PLAIN_STAMP)).as_py():
        # Days and times repeat far more often than their pairs, so each is parsed once.
        halves = pc.split_pattern(pc.if_else(pc.equal(cells, ""), " ", cells), " ")
        days, times = (pc.list_element(halves, at).dictionary_encode() for at in (0, 1))
        parts = pc.extract_regex(pc.utf8_replace_slice(times.dictionary, 0, 0, "day "), _STAMP)
        seconds = _seconds(parts)[times.indices.to_numpy()]
    else:
        parts = pc.extract_regex(cells, f"(?s){_STAMP}")
        days, seconds = parts.field("day").dictionary_encode(), _seconds(parts)
    return days.indices.to_numpy(), days.dictionary.to_pylist(), seconds


def _shown(days: np.ndarray) -> set[str]:
    possible = ~np.isnat(days)
    return {
        order for at, order in enumerate(ORDERS) if (possible[:, at] & ~possible[:, 1 - at]).any()
    }


def _order(texts: list[str], both: np.ndarray, elsewhere: Callable[[], set[str]]) -> str | None:
    """What the dates prove. Where none proves anything, dates with points have the day first."""
    unclear = list(compress(texts, (both[:, 0] != both[:, 1]) & ~np.isnat(both[:, 0])))
    if shown := _shown(both) or (elsewhere() if unclear else None):
        return min(shown) if len(shown) == 1 else None
    return ORDERS[0] if all("." in text for text in unclear) else None


def orders_shown(column: pd.Series) -> set[str]:
    """The orders that some date proves, as 25/03/2020 proves that the day comes first."""
    return _shown(_both_ways(_split(column)[1]))


def as_dates(
    column: pd.Series, order: str | None = None, elsewhere: Callable[[], set[str]] = set
) -> pd.Series:
    """Times as the clock showed them, without a zone. Any other cell is an error.

    `elsewhere` gives the orders that the table's other dates prove.
    """
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None).astype("M8[us]")
    with suppress(pa.ArrowInvalid):  # ISO 8601 throughout needs no taking apart
        column.iloc[:100].astype("str").astype(_ISO)  # fails sooner
        return column.astype("str").astype(_ISO).astype("M8[us]")
    codes, texts, seconds = _split(column)
    both = _both_ways(texts)
    order = order or _order(texts, both, elsewhere)
    days = both[:, ORDERS.index(order or ORDERS[0])]
    unread = np.isnat(days) & np.array([not is_missing(tidy(text)) for text in texts], bool)
    ordered = " in the order of the others" if not np.isnat(both[unread]).all() else ""
    refuse_cells(column, unread[codes] | np.isnan(seconds), f"is not a date{ordered}")
    if order is None:
        unclear = (both[:, 0] != both[:, 1]) & ~np.isnat(days)
        problem = "may have the day or the month first. Say which with date_order='dmy' or 'mdy'"
        refuse_cells(column, unclear[codes], Message(problem, options=["date_order"]))
    stamps = days[codes] + np.round(seconds * 1e6).astype("m8[us]")
    return pd.Series(stamps, column.index, name=column.name)


def _seconds(parts: pa.Array) -> np.ndarray:
    """Since midnight, or NaN for a time that no clock shows."""
    hour, minute, second = (
        pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()).to_numpy()
        for name in ("hour", "minute", "second")
    )
    half = pc.utf8_lower(parts.field("half"))
    morning, evening = (pc.equal(half, x).to_numpy(zero_copy_only=False) for x in ("am", "pm"))
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(morning | evening, hour % 12 + 12 * evening, hour)
    return np.where(valid, 3600 * hour + 60 * minute + second, np.nan)
