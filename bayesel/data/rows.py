"""A few rows of a grid as lists of text, and what their cells look like."""

from collections.abc import Iterable

import pandas as pd

from bayesel.data.dates import is_date
from bayesel.data.labels import tidy
from bayesel.data.numerals import Kind, read_numeral

Row = list[str]


def is_value(text: str) -> bool:
    return Kind.NUMBER <= read_numeral(text).kind <= Kind.MEASURE or is_date(text)


def is_word(text: str) -> bool:
    return read_numeral(text).kind >= Kind.TRUTH and not is_date(text)


def are_values(cells: Iterable[str]) -> bool:
    """Whether most of the filled cells are numbers or dates."""
    found = [is_value(cell) for cell in cells if cell]
    return 2 * sum(found) > len(found)


class Rows:
    """A grid's rows by their numbers. Each visit costs time for every column, so they are kept."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self._cells = cells
        self._seen: dict[int, Row] = {}

    def __call__(self, numbers: pd.Index) -> list[Row]:
        if new := [number for number in numbers.tolist() if number not in self._seen]:
            is_whole = len(new) == len(self._cells)
            some = self._cells if is_whole else self._cells.loc[new]
            for number, row in zip(some.index, some.to_numpy(object).tolist(), strict=True):
                self._seen[number] = [tidy(cell) if isinstance(cell, str) else "" for cell in row]
        return [self._seen[number] for number in numbers.tolist()]


def filled(row: Iterable[str]) -> int:
    return sum(map(bool, row))
