"""A few rows of a grid as lists of text, and what their cells look like."""

from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from bayesel.data.dates import is_date
from bayesel.data.labels import tidy
from bayesel.data.numerals import Kind, read_numeral

Row = list[str]


@lru_cache(maxsize=4096)
def is_value(text: str) -> bool:
    return Kind.NUMBER <= read_numeral(text).kind <= Kind.MEASURE or is_date(text)


def is_word(text: str) -> bool:
    return read_numeral(text).kind >= Kind.TRUTH and not is_date(text)


def are_values(cells: Iterable[str]) -> bool:
    """Whether most of the filled cells are numbers or dates."""
    found = [is_value(cell) for cell in cells if cell]
    return 2 * sum(found) > len(found)


def rows_of(cells: pd.DataFrame) -> list[Row]:
    rows = cells.to_numpy(object).tolist() if len(cells) else []  # each column takes time
    return [[tidy(cell) if isinstance(cell, str) else "" for cell in row] for row in rows]


def filled(row: Iterable[str]) -> int:
    return sum(map(bool, row))
