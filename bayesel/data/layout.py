"""Finding the table in a grid: its header, and the rows around it that are no patients."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd

from bayesel.data import headers
from bayesel.data.files import SAMPLE_ROWS, Contents, Grid
from bayesel.data.notation import Notation
from bayesel.data.rows import Row, Rows, filled
from bayesel.data.totals import totals_and_notes
from bayesel.data.units import PERCENT
from bayesel.errors import DataError, counted


def find_table(
    grid: Grid, header: tuple[int, int] | None = None, every_row: bool = False
) -> Contents:
    """`header` gives the row of the names and the header's last row, if the user did.

    With `every_row`, a row that only looks like a heading or a total is kept: each new patient
    is owed an answer, and no fit is at stake.
    """
    cells = _without_empty_rows(grid.cells)
    rows_of = Rows(cells)
    at = _header_position(cells, rows_of) if header is None else _given_position(cells, header[0])
    number = cells.index[at]
    row, *below = rows_of(cells.index[at : at + SAMPLE_ROWS])
    if header is None:
        headers.require_names(row, not at, number)
    names = headers.column_names(row, rows_of(cells.index[at - 1 : at])[0] if at else None)
    if header is not None and header[1] > header[0]:
        lines = int(cells.index.searchsorted(header[1], "right")) - at - 1
    else:
        lines = headers.further_lines(below, of_units=every_row)
    units = headers.units_in(below[:lines])
    body = cells.iloc[at + 1 + lines :]
    skipped = {
        "above the header": cells.index[:at],
        "of units" if units else "of further headings": cells.index[at + 1 : at + 1 + lines],
    }
    find_totals = _cut_short if every_row else totals_and_notes
    finders: dict[str, Callable[[pd.DataFrame], pd.Index]] = {
        "repeating the header": partial(_repeats, header=row),
        "of comments": partial(_comments, grid=grid),
        "of totals or notes": partial(find_totals, grid=grid, rows_of=rows_of),
    }
    for why, find in finders.items():
        if len(body) and len(rows := find(body)):
            skipped[why], body = rows, body.drop(rows)
    skipped["with nothing in it"] = pd.RangeIndex(number, cells.index[-1]).difference(cells.index)
    if body.empty:
        raise DataError("The file has a header, but no rows of data.")
    notes = [_passed_over(rows, why) for why, rows in skipped.items() if len(rows)]
    if _has_row_names(body, grid, row, number):
        names, units = ["", *names[:-1]], {at + 1: unit for at, unit in units.items()}
        notes.append("The header is one name short, so the first column is read as R's row names.")
    else:
        _refuse_uneven(body, grid, row, number)
    return _named(body, grid, names, units, notes)


def _passed_over(rows: pd.Index, why: str) -> str:
    more = ", ..." if len(rows) > 1 else ""
    return f"Passed over {counted(len(rows), 'row')} {why} (row {rows[0]}{more})."


def _named(
    body: pd.DataFrame, grid: Grid, given: Row, units: dict[int, str], notes: list[str]
) -> Contents:
    used = [name != "" or body[at].str.strip().str.len().any() for at, name in enumerate(given)]
    names = [name or f"Unnamed: {at}" for at, name in enumerate(given)]
    stated = {names[at]: Notation(unit=unit) for at, unit in units.items()}
    for at in grid.percent.keys() & range(len(names)):
        rows = body[at].dropna().index
        if 2 * rows.isin(grid.percent[at]).sum() > len(rows):
            stated[names[at]] = Notation(unit=PERCENT, scale=0.01)
    uncalculated = {
        names[at]: rows[0]
        for at in sorted(grid.uncalculated.keys() & range(len(names)))
        if len(rows := body.index.intersection(grid.uncalculated[at]))
    }
    table = body.set_axis(names, axis=1)
    return Contents(
        table if all(used) else table.loc[:, used], notes, stated, grid.separator, uncalculated
    )


def _matching(cells: pd.DataFrame, patterns: Iterable[str]) -> pd.Index:
    """The rows in which each cell is empty or fits its column's pattern."""
    rows = np.arange(len(cells))
    for at, pattern in enumerate(patterns):
        if not rows.size:
            break
        codes, distinct = cells[at].array.take(rows).factorize()
        rows = rows[np.append(pd.Index(distinct).str.fullmatch(pattern), True)[codes]]
    return cells.index[rows]


def _without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    # In a narrow table, "-" may be all of a patient's data.
    rules = r"[-=_*]{3,}|```\w*|-+" if cells.shape[1] > 2 else r"[-=_*]{3,}|```\w*"
    empty = _matching(cells, [rf"[\s\x00\x1a]*(?:{rules})?\s*"] * cells.shape[1])
    if len(empty) == len(cells):
        raise DataError("The file holds no table.")
    return cells.drop(empty) if len(empty) else cells


def _given_position(cells: pd.DataFrame, number: int) -> int:
    if number not in cells.index:
        raise DataError(f"header: row {number} is empty. Rows count from 1, as in a spreadsheet.")
    return cells.index.get_loc(number)


def _header_position(cells: pd.DataFrame, rows_of: Rows) -> int:
    """Past any lines that start with #, unless the last of them is the only row of names."""
    start = int(np.argmin(cells[0].str.startswith("#").to_numpy(bool)))
    top = rows_of(cells.index[start : start + SAMPLE_ROWS])
    at = headers.header_position(top)
    if start and headers.starts_with_patient(top[at:]):
        last = rows_of(cells.index[start - 1 : start])[0]
        if filled(last) >= filled(top[at]):
            return start - 1
    return start + at


def _repeats(body: pd.DataFrame, header: Row) -> pd.Index:
    rows = _matching(body, ("(?i)\ufeff?" + rf"\s*{re.escape(name)}\s*" for name in header))
    if rows.empty:
        return rows
    return rows[body.loc[rows].notna().sum(axis=1) >= max(filled(header), 2)]


def _comments(body: pd.DataFrame, grid: Grid) -> pd.Index:
    """Lines that start with # and are no full rows. An ID such as #12 is none."""
    is_marked = body[0].str.startswith("#")
    if not is_marked.any() or body.shape[1] == 1:
        return body.index[:0]
    marked = body[is_marked]
    uneven = grid.fields_in(marked.index) != np.median(grid.fields_in(body.index))
    alone = marked.notna().sum(axis=1) == 1
    return marked.index[(uneven | alone) & ~marked[0].str.match(r"#(?:\d|N/A)")]


def _cut_short(body: pd.DataFrame, grid: Grid, rows_of: Rows) -> pd.Index:
    """The totals and notes that lack fields, and so are no rows of the table."""
    rows = totals_and_notes(body, grid, rows_of)
    return rows[grid.fields_in(rows) < grid.fields_in(body.index[0])]


def _has_row_names(body: pd.DataFrame, grid: Grid, header: Row, header_row: int) -> bool:
    """R's write.table gives each row a name, and that column none."""
    named = int(grid.fields_in(header_row))
    if named != filled(header) or named < 2 or (grid.fields_in(body.index) != named + 1).any():
        return False
    if body[named].isna().all() or body[0].hasnans or not body[0].is_unique:
        return False
    # A decimal comma in each row adds a field too.
    return grid.separator != "," or body[0].tolist() == [str(at + 1) for at in range(len(body))]


def _refuse_uneven(body: pd.DataFrame, grid: Grid, header: Row, header_row: int) -> None:
    """With a field too few or too many, the values may have slid into other columns."""
    named = max(at for at, name in enumerate(header, 1) if name)
    lengths = grid.fields_in(body.index)
    uneven = lengths < named
    for _, column in body.iloc[:, int(grid.fields_in(header_row)) :].items():
        uneven |= (column.str.strip().str.len() > 0).to_numpy(bool)
    if uneven.any():
        at = int(np.argmax(uneven))
        raise DataError(
            f"Row {body.index[at]} has {counted(lengths[at], 'field')} separated by "
            f"{grid.separator!r}, but the header (row {header_row}) has {named}. Look for a lost "
            "separator, or for one inside an unquoted value. If the separator or the header is "
            "another, name it with separator= or header=.",
            options=["separator", "header"],
        )
