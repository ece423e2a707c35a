"""The top of a table: which row names the columns, and which rows below it are no patients yet."""

import re

import pandas as pd

from bayesel.data.labels import label_key, label_text
from bayesel.data.rows import Row, are_values, filled, is_value, is_word
from bayesel.data.units import is_unit
from bayesel.errors import DataError

MOST_HEADER_LINES = 6
LEAST_ROWS = 10  # to tell that a column's labels repeat


def header_position(top: list[Row]) -> int:
    width = max(map(filled, top))
    at, *others = (
        at for at, row in enumerate(top) if 2 * filled(row) > width or _is_unnamed(row, width)
    )
    for later in others[:-1]:
        row, below = top[at], top[later]
        # A line of metadata, or headings that each span several columns.
        spans = len(set(row) - {""}) + (not row[0]) < len(set(below) - {""}) == filled(below)
        if not spans or any(map(is_value, below)):
            break
        if 2 * filled(row) > width + 1 and not _is_header_line(top[later:]):
            break
        at = later
    return at


def _is_unnamed(row: Row, width: int) -> bool:
    """The header of one column and its row numbers."""
    return width == len(row) == 2 and not row[0]


def starts_with_patient(rows: list[Row]) -> bool:
    """Whether the first row has a number, or a label or an ID like those below it."""
    for cell, *below in zip(*rows, strict=True):
        if is_value(cell):
            return True
        if is_word(cell) and not are_values(below[:LEAST_ROWS]):
            shape = _shape(cell)
            is_id = "0" in shape and 2 * [*map(_shape, below)].count(shape) > len(below)
            if is_id or label_key(cell) in map(label_key, below):
                return True
    return False


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def require_names(row: Row, is_first: bool, number: int) -> None:
    values = [name for name in map(label_text, row) if is_value(name)]
    counting = all(map(str.isdigit, values)) and values == sorted(set(values), key=int)
    numbered = counting and is_first and len(values) >= filled(row) - 1
    if 2 * len(values) > filled(row) and not numbered:
        raise DataError(
            f"Row {number} holds values, not names: the table needs a header row. If it has one, "
            "name it with header=. For a single column with decimal commas, give separator=';'.",
            options=["header", "separator"],
        )


def column_names(row: Row, above: Row | None) -> Row:
    """Names that repeat are told apart by the headings `above` them."""
    names = [label_text(name) for name in row]
    if above is None or len(set(names) - {""}) == filled(names):
        return names
    headings = pd.Series(above).replace("", None).ffill().fillna("")
    return [
        f"{heading} {name}".strip() if name and names.count(name) > 1 else name
        for heading, name in zip(headings, names, strict=True)
    ]


def further_lines(rows: list[Row], of_units: bool = False) -> int:
    """How many of the rows below the names belong to the header, or do up to its units."""
    count = 0
    while count < MOST_HEADER_LINES and _is_header_line(rows[count:]):
        count += 1
    below = rows[count : count + LEAST_ROWS]
    while of_units and count:
        if any(are_values(row[at] for row in below) for at in units_in([rows[count - 1]])):
            break
        count -= 1
    return count


def _is_header_line(rows: list[Row]) -> bool:
    """Whether the first row gives units, or has strange words wherever the others are regular."""
    if len(rows) < 2 or starts_with_patient(rows):
        return False
    measured, labelled = [], []
    for cell, *below in zip(*rows, strict=True):
        if are_values(below[:LEAST_ROWS]):
            measured.append(cell)
        elif filled(below) >= max(LEAST_ROWS, 2 * len(set(below))):
            labelled.append(cell)
    words = set(filter(is_word, measured))
    if len(words) > 1 or any(word[0] in "([" or is_unit(word) for word in words):
        return True
    regular = [*measured, *labelled]
    return len(set(regular)) > 1 and all(map(is_word, regular))


def units_in(lines: list[Row]) -> dict[int, str]:
    """The unit that these lines of a header give to each column."""
    cells = ((at, cell.strip("()[] ")) for line in lines for at, cell in enumerate(line))
    return {at: cell for at, cell in cells if is_unit(cell)}
