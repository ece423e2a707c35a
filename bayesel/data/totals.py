"""Rows among and below the patients that sum them up or explain them."""

import re
from functools import cache
from statistics import median

import numpy as np
import pandas as pd

from bayesel.data.files import Grid
from bayesel.data.labels import label_key
from bayesel.data.numerals import read_numeral
from bayesel.data.rows import Row, Rows, are_values, filled, is_value, is_word

FOOTER_ROWS = 60
LABEL_COLUMNS = 3
MOST_SUBTOTALS = 200
CHECKED_CELLS = 12
LEAST_ROWS = 10  # fewer may add up to the next one by chance

_TOTAL = r"(?:grand |sub[- ]?)?totals?|sum|summe|gesamt|合计|mean|average|avg"
_SPREAD = r"median|sd|s\.d|st(?:d|andard)?\.? ?(?:dev(?:iation)?|err(?:or)?)|std|sem|variance|iqr"
_SUMMARY = re.compile(rf"(?:{_TOTAL}|{_SPREAD}|min(?:imum)?|max(?:imum)?|count)(?: ?:| ?\(.*\))?")
_NAMES_TOTAL = rf"(?i)(?:^|[\s(])(?:{_TOTAL})(?:$|[\s:)])"
_TALLY = re.compile(
    r"(?:min(?:imum)?|max(?:imum)?|lowest|highest|(?:valid )?n|count) ?[:=]?|", re.I
)
_HEADING = re.compile(r"(?:legend|key|notes?|codes?|coding|abbreviations)|.*:", re.I)
_LEGEND = re.compile(rf":|\S ?= ?\S|^[*†‡]|^(?:{_HEADING.pattern})$", re.I)


def totals_and_notes(body: pd.DataFrame, grid: Grid, rows_of: Rows) -> pd.Index:
    footer = _footer(body, grid, rows_of)
    totals = _totals(body.iloc[: -len(footer)] if len(footer) else body, rows_of)
    return totals.union(footer)


def _footer(body: pd.DataFrame, grid: Grid, rows_of: Rows) -> pd.Index:
    """The last rows, as far as each is a summary or a note, or is in a sparse block led by one."""
    numbers = body.index[-FOOTER_ROWS:]
    rows, fields = rows_of(numbers), grid.fields_in(numbers)
    usual = median(map(filled, rows[: max(len(rows) // 3, 1)]))
    start = len(rows)
    for at in range(len(rows) - 1, 0, -1):
        row, above, is_next = rows[at], rows[:at], at == start - 1
        is_sparse = filled(row) < usual
        is_heading = is_sparse and bool(_HEADING.fullmatch(row[0]))
        set_apart = is_heading or numbers[at] > numbers[at - 1] + 1
        is_marked = (
            is_heading
            or _is_summary(body, row, above)
            or _is_tally(row, body, len(body) - len(rows) + at)
            or _is_note(row, above, fields[at] == 1, set_apart)
        )
        if is_marked and (is_next or set_apart):
            start = at
        elif not is_sparse:
            break
    return numbers[start:]


def _among_values(at: int, above: list[Row]) -> bool:
    return are_values(row[at] for row in above)


def _is_summary(body: pd.DataFrame, row: Row, above: list[Row]) -> bool:
    """The word alone is not enough: "Total" may be a hip replacement, and "Max" a patient."""
    at = next((at for at, cell in enumerate(row) if _SUMMARY.fullmatch(label_key(cell))), None)
    if at is None or (body[at].str.strip() == row[at]).sum() > 1:
        return False
    if _among_values(at, above):
        return True
    if any(row[:at]) or label_key(row[at]) in ("min", "max"):
        return False
    among_names = len({other[at] for other in above}) == len(above)
    return among_names or filled(row) < min(map(filled, above))


def _is_tally(row: Row, body: pd.DataFrame, position: int) -> bool:
    """Whether it is named so, or not at all, and gives each column's least, most or count."""
    if not _TALLY.fullmatch(row[0]):
        return False
    stated = {at: read_numeral(cell).value for at, cell in enumerate(row) if is_value(cell)}
    if len(stated) < 2 or filled(row[1:]) > len(stated):
        return False
    above = body.iloc[:position]
    names = above[0].str.strip()
    above = above[~(names.isna() | names.str.fullmatch(f"(?i){_SUMMARY.pattern}|{_TALLY.pattern}"))]
    if len(above) < LEAST_ROWS:
        return False
    values = pd.DataFrame({at: _numbers(above[at]) for at in stated})
    if not row[0] and (values.nunique() > 2).sum() < 2:  # any patient may have only zeros
        return False
    tallies = values.min(), values.max(), above[list(stated)].count()
    return any(np.allclose(tally, list(stated.values())) for tally in tallies)


def _is_note(row: Row, above: list[Row], cut_short: bool, set_apart: bool) -> bool:
    """A footnote, or a line of a legend such as "sex: 1 = male"."""
    if filled(row) >= max(map(filled, above)) or any(map(is_value, row)):
        return False
    words = [at for at, cell in enumerate(row) if is_word(cell)]
    if words == [0] and filled(row) == 1:
        return cut_short or bool(_LEGEND.search(row[0])) or _among_values(0, above)
    if any(row[at] == other[at] for at in words for other in above):
        return False
    explains = any(_LEGEND.search(row[at]) for at in words)
    return explains and (set_apart or any(_among_values(at, above) for at in words))


def _totals(body: pd.DataFrame, rows_of: Rows) -> pd.Index:
    """The rows whose numbers are the sums or means of those above, whatever they are called."""
    numbers = cache(lambda at: _numbers(body[at]))
    suspects = _suspects(body, rows_of)
    found: list[int] = []
    for (place, named), row in zip(suspects.items(), rows_of(body.index[[*suspects]]), strict=True):
        cells = [(at, cell) for at, cell in enumerate(row) if read_numeral(cell).value >= 0][
            :CHECKED_CELLS
        ]
        since_last = np.arange(found[-1] + 1 if found else 0, place)
        for block in (since_last, np.delete(np.arange(place), found)):
            if len(block) < (2 if named else 3):
                continue
            verdicts = [_sums_up(cell, numbers(at)[block]) for at, cell in cells]
            proofs, misses = verdicts.count(True), verdicts.count(False)
            if proofs >= (1 if named else 2) and misses <= (proofs if named else proofs / 2):
                found.append(place)
                break
    return body.index[found]


def _numbers(column: pd.Series) -> np.ndarray:
    text = column.str.strip().str.replace(",", ".", regex=False)
    plain = text.where(text.str.fullmatch(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d\d?)?"))
    return plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)


def _suspects(body: pd.DataFrame, rows_of: Rows) -> dict[int, bool]:
    """The positions worth the arithmetic, and whether a word such as "Total" names each."""
    named, blank = np.zeros(len(body), bool), np.zeros(len(body), bool)
    for _, column in body.iloc[:, :LABEL_COLUMNS].items():
        sample = column.iloc[:5000]  # a test called "total protein" shows itself early
        is_named = sample.str.contains(_NAMES_TOTAL).to_numpy(bool)
        if is_named.any() and _are_few(is_named, len(sample)) and len(sample) < len(column):
            is_named = column.str.contains(_NAMES_TOTAL).to_numpy(bool)
        if _are_few(is_named, len(is_named)):
            named[: len(is_named)] |= is_named
    if _are_few(lacks_first := body.iloc[:, 0].isna().to_numpy(), len(body)):
        blank |= lacks_first
    if len(body) > LEAST_ROWS:
        *above, last = (row[: 4 * CHECKED_CELLS] for row in rows_of(body.index[-LEAST_ROWS - 1 :]))
        named[-1] |= any(re.search(_NAMES_TOTAL, cell) for cell in last[LABEL_COLUMNS:])
        blank[-1] |= _stands_out(last, above)
    return {int(place): bool(named[place]) for place in np.flatnonzero(named | blank)}


def _are_few(found: np.ndarray, rows: int) -> bool:
    return found.sum() <= min(MOST_SUBTOTALS, max(1, rows / 3))


def _stands_out(row: Row, above: list[Row]) -> bool:
    """Whether it lacks a label that every row above has, or most of its numbers dwarf theirs."""
    large = []
    for cell, *others in zip(row, *above, strict=True):
        if not cell and all(map(is_word, others)):
            return True
        if (value := read_numeral(cell).value) >= 0:
            large.append(not any(2 * read_numeral(other).value > value for other in others))
    return 2 * sum(large) > len(large)


def _sums_up(cell: str, values: np.ndarray) -> bool | None:
    """Whether the cell is their sum or mean. None if it fits in a way that proves nothing."""
    values, stated = values[~np.isnan(values)], read_numeral(cell).value
    if len(values) < 2:
        return None
    decimals = len(re.split("[.,]", cell)[-1]) if stated % 1 else 0
    rounding = max(0.5 * 10.0**-decimals, 1e-9 * stated)
    if abs(values.sum() - stated) <= rounding and stated > values.max() + rounding:
        return True
    if abs(values.mean() - stated) <= rounding:
        # A patient may well be average, but not in more decimals than anyone was measured in.
        finer = decimals and np.allclose(values, values.round(decimals - 1), rtol=0, atol=1e-12)
        return True if finer else None
    return None if stated in (len(values), values.sum()) else False
