"""Finding the table in a grid: its header, and the rows around it that are no patients."""

import re

import numpy as np
import pandas as pd

from bayesel.data.dates import is_date
from bayesel.data.files import SAMPLE_ROWS, Grid
from bayesel.data.labels import label_key, label_text, tidy
from bayesel.data.numerals import Kind, read_numeral
from bayesel.data.units import UNIT
from bayesel.errors import DataError, counted

_SUMMARY = re.compile(
    r"(?:(?:grand )?totals?|sum|summe|gesamt|合计|mean|average|median|sd|min|max|count)"
    r"(?: ?:| ?\(.*\))?"
)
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
            codes, distinct = part.factorize()
            rows = rows[np.append(distinct.str.fullmatch(pattern), True)[codes]]
    return cells.index[rows]


def find_table(grid: Grid) -> tuple[pd.DataFrame, list[str]]:
    """The data rows under their column names, and a note of all that was passed over."""
    cells = grid.cells
    dashes = "|-+" * (cells.shape[1] > 2)  # in a narrow table, "-" may be all of a patient's data
    empty = _matching(cells, [rf"\s*(?:[-=_*]{{3,}}|```\w*{dashes})?\s*"] * cells.shape[1])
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
    at, *others = (
        at for at, row in enumerate(top) if 2 * _filled(row) > width or _is_unnamed(row, width)
    )
    for later in others[:-1]:
        row, below = top[at], top[later]
        # A line of metadata, or headings that each span several columns.
        spans = len(set(row) - {""}) + (not row[0]) < len(set(below) - {""}) == _filled(below)
        if not spans or any(map(_is_value, below)):
            break
        if 2 * _filled(row) > width + 1 and not _is_units_row(top[later:]):
            break
        at = later
    return at


def _is_unnamed(row: Row, width: int) -> bool:
    """The header of one column and its row numbers."""
    return width == len(row) == 2 and not row[0]


def _names(top: list[Row], at: int, number: int) -> Row:
    names = [label_text(name) for name in top[at]]
    values = [name for name in names if _is_value(name)]
    counting = all(map(str.isdigit, values)) and values == sorted(set(values), key=int)
    numbered = counting and not at and len(values) >= _filled(names) - 1
    if 2 * len(values) > _filled(names) and not numbered:
        raise DataError(
            f"Row {number} holds values, not names: the table needs a header row. For a single "
            "column with decimal commas, give --separator ';'."
        )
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
    count = 0
    while count + 1 < len(rows):
        row, above = rows[-1 - count], rows[: -1 - count]
        cut_short = grid.lengths.get(body.index[-1 - count]) == 1
        if not (_is_summary(body, row, above) or _is_footnote(row, above, cut_short)):
            break
        count += 1
    return body.index[len(body) - count :]


def _among_values(at: int, above: list[Row]) -> bool:
    before = [row[at] for row in above if row[at]]
    return 2 * sum(map(_is_value, before)) > len(before)


def _is_summary(body: pd.DataFrame, row: Row, above: list[Row]) -> bool:
    """The word alone is not enough: "Total" may be a hip replacement, and "Max" a patient."""
    at = next((at for at, cell in enumerate(row) if _SUMMARY.fullmatch(label_key(cell))), None)
    if at is None or (body[at].str.strip() == row[at]).sum() > 1:
        return False
    if _among_values(at, above) or _sums_up(body, row):
        return True
    if any(row[:at]) or label_key(row[at]) in ("min", "max"):
        return False
    among_names = len({other[at] for other in above}) == len(above)
    return among_names or _filled(row) < min(map(_filled, above))


def _is_footnote(row: Row, above: list[Row], cut_short: bool) -> bool:
    alone = _filled(row) == 1 < max(map(_filled, above)) and _is_word(row[0])
    return alone and (cut_short or ":" in row[0] or _among_values(0, above))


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
