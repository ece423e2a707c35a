"""Finding the table in a grid: its header, and the rows around it that are no patients."""

import re

import numpy as np
import pandas as pd

from bayesel.data.cells import counted
from bayesel.data.dates import is_date
from bayesel.data.files import SAMPLE_ROWS, Grid
from bayesel.data.labels import label_key, label_text, tidy
from bayesel.data.numerals import UNIT, Kind, read_numeral
from bayesel.errors import DataError

_SUMMARY = re.compile(
    r"(?:(?:grand )?totals?|sum|summe|gesamt|合计|mean|average|median|sd|min|max|count)"
    r"(?: ?:| ?\(.*\))?"
)
_RULE = r"[\s\x00]*(?:[-=_*]{3,}|```\w*)?\s*"
Row = list[str]


def _is_value(text: str) -> bool:
    return Kind.NUMBER <= read_numeral(text).kind <= Kind.MEASURE or is_date(text)


def _is_word(text: str) -> bool:
    return read_numeral(text).kind >= Kind.TRUTH and not is_date(text)


def _rows(cells: pd.DataFrame) -> list[Row]:
    return [[tidy(cell) for cell in row] for row in cells.fillna("").to_numpy().tolist()]


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _matching(cells: pd.DataFrame, patterns: list[str]) -> pd.Index:
    """The rows in which each cell is empty or fits its column's pattern."""
    rows = np.arange(len(cells))
    for (_, column), pattern in zip(cells.items(), patterns, strict=True):
        if rows.size:
            part = column.iloc[rows] if rows.size < len(column) else column
            rows = rows[(part.isna() | part.str.fullmatch(pattern)).to_numpy(bool)]
    return cells.index[rows]


def find_table(grid: Grid) -> tuple[pd.DataFrame, list[str]]:
    """The data rows under their column names, and a note of all that was passed over."""
    cells = grid.cells
    empty = _matching(cells, [_RULE] * cells.shape[1])
    cells = cells.drop(empty) if len(empty) else cells
    if cells.empty:
        raise DataError("The file holds no table.")
    top = _rows(cells.iloc[:SAMPLE_ROWS])
    at = _header_position(top)
    names = _names(top, at, cells.index[at])
    skipped = {"above the header": cells.index[:at]}
    if _is_units_row(top[at + 1 :]):
        skipped["of units"] = cells.index[at + 1 : at + 2]
    body = cells.iloc[at + 1 + ("of units" in skipped) :]
    header = [rf"(?i)\s*{re.escape(name)}\s*" for name in top[at]]
    again = body.loc[_matching(body, header)].notna().sum(axis=1)
    skipped["repeating the header"] = again.index[again >= max(_filled(top[at]), 2)]
    skipped["of totals or notes"] = _footer(body, grid)
    skipped["with nothing in it"] = empty[(empty > cells.index[at]) & (empty < cells.index[-1])]
    if len(gone := skipped["repeating the header"].union(skipped["of totals or notes"])):
        body = body.drop(gone)
    if body.empty:
        raise DataError("The file has a header, but no rows of data.")
    _refuse_uneven(body, grid, top[at], cells.index[at])
    used = [name != "" or body[at].str.strip().str.len().any() for at, name in enumerate(names)]
    body = body.set_axis([name or f"Unnamed: {at}" for at, name in enumerate(names)], axis=1)
    notes = [
        f"Passed over {counted(len(rows), 'row')} {why} (row {rows[0]}{', ...' * (len(rows) > 1)})."
        for why, rows in skipped.items()
        if len(rows)
    ]
    return body.loc[:, used], notes


def _header_position(top: list[Row]) -> int:
    width = max(map(_filled, top))
    at = next(
        at for at, row in enumerate(top) if 2 * _filled(row) > width or _is_unnamed(row, width)
    )
    while at + 2 < len(top) and not any(map(_is_value, top[at + 1])):
        row, below = top[at], top[at + 1]
        distinct = len(set(below) - {""})
        # A line of metadata, or headings that each span several columns.
        spans = len(set(row) - {""}) + (not row[0]) < distinct == _filled(below)
        if not spans or not (_is_units_row(top[at + 1 :]) or 2 * _filled(row) <= width + 1):
            break
        at += 1
    return at


def _is_unnamed(row: Row, width: int) -> bool:
    """The header of one column and its row numbers."""
    return width == len(row) == 2 and not row[0]


def _names(top: list[Row], at: int, number: int) -> Row:
    names = [label_text(name) for name in top[at]]
    values = [name for name in names if _is_value(name)]
    counting = all(map(str.isdigit, values)) and values == sorted(set(values), key=int)
    if 2 * len(values) > _filled(names) and not (counting and len(values) >= _filled(names) - 1):
        raise DataError(f"Row {number} holds values, not names: the table needs a header row.")
    if at and len(set(names) - {""}) < _filled(names):
        headings = pd.Series(top[at - 1]).replace("", None).ffill().fillna("")
        names = [
            f"{heading} {name}".strip() if name and names.count(name) > 1 else name
            for heading, name in zip(headings, names, strict=True)
        ]
    return names


def _is_units_row(rows: list[Row]) -> bool:
    """Whether the first row has only words where the others have numbers."""
    if len(rows) < 2 or any(_is_value(cell) for cell in rows[0]):
        return False
    words = [
        cell
        for cell, *below in zip(*rows[:11], strict=True)
        if _is_word(cell) and 2 * sum(map(_is_value, below)) > _filled(below)
    ]
    return len(words) > 1 or any(w[0] in "([" or UNIT.fullmatch(label_key(w)) for w in words)


def _footer(body: pd.DataFrame, grid: Grid) -> pd.Index:
    rows = _rows(body.iloc[-30:])
    end = len(rows)
    while end > 1:
        row, above = rows[end - 1], rows[: end - 1]
        at, label = next(((at, cell) for at, cell in enumerate(row) if cell), (0, ""))
        before = [other[at] for other in above if other[at]]
        among_values = _is_word(label) and 2 * sum(map(_is_value, before)) > len(before)
        if _SUMMARY.fullmatch(label_key(label)) and (body[at].str.strip() == label).sum() == 1:
            # "Total" may be a level, as in a hip replacement.
            is_footer = among_values or len(set(before)) == len(before) or _sums_up(body, row)
            is_footer |= _filled(row) < min(map(_filled, above))
        else:
            alone = _filled(row) == 1 < max(map(_filled, above)) and at == 0
            cut_short = grid.lengths.get(body.index[end - 1 - len(rows)]) == 1
            is_footer = alone and _is_word(label) and (among_values or cut_short or ":" in label)
        if not is_footer:
            break
        end -= 1
    return body.index[len(body) - (len(rows) - end) :]


def _sums_up(body: pd.DataFrame, row: Row) -> bool:
    for at, cell in enumerate(row):
        if (value := read_numeral(cell).point) > 1:
            total = pd.to_numeric(body[at], errors="coerce").sum()
            if np.isclose(total, 2 * value, rtol=1e-4):
                return True
    return False


def _refuse_uneven(body: pd.DataFrame, grid: Grid, header: Row, header_row: int) -> None:
    """With a field too few or too many, the values may have slid into other columns."""
    if not grid.separator:
        return
    named = max(at for at, name in enumerate(header, 1) if name)
    lengths = pd.Series(grid.lengths, dtype=int).reindex(body.index, fill_value=grid.width)
    room = grid.lengths.get(header_row, grid.width)
    beyond = body.iloc[:, room:].apply(lambda column: column.str.strip().str.len() > 0)
    uneven = (lengths < named) | beyond.any(axis=1)
    if uneven.any():
        row = uneven.idxmax()
        raise DataError(
            f"Row {row} has {counted(lengths[row], 'field')} separated by {grid.separator!r}, but "
            f"the header has {named}. Look for a lost separator, or for one inside an unquoted "
            "value. If the separator is another, name it with --separator."
        )
