"""Conditions as people type them: `status=dead`, `num>0`, `site=va,hungarian`."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.cells import Cells
from bayesel.data.columns import as_numbers, compact, note_unanswered
from bayesel.data.dates import as_dates, holds_dates, is_date
from bayesel.data.labels import find_name, match_name, natural_order, tidy, truth_key
from bayesel.data.numerals import Kind, read_numeral
from bayesel.data.spellings import match_labels, meanings
from bayesel.errors import DataError, listed

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "<>": "!="}
_OPERATOR = re.compile(r"==|!=|<>|<=|>=|[=<>≤≥]")


@dataclass(frozen=True)
class Condition:
    """A comparison of a column with a value. A column's name alone has no `relation`."""

    column: str
    relation: str = ""
    value: str = ""

    @classmethod
    def parse(cls, text: str, names: Iterable[str], option: str) -> "Condition":
        """A name may itself hold `=` or `>`, so each way to split the text is tried."""
        names = list(names)
        if name := match_name(text, names):
            return cls(name)
        splits = list(_OPERATOR.finditer(text))
        for split in reversed(splits):
            if name := match_name(text[: split.start()], names):
                if not (value := text[split.end() :].strip().strip("'\"")):
                    raise DataError(f"{option}: {text!r} needs a value after {split[0]!r}.")
                return cls(name, _SPELLINGS.get(split[0], split[0]), value)
        return cls(find_name(text[: splits[0].start()].strip() if splits else text, names, option))

    def __str__(self) -> str:
        return f"{self.column}{self.relation}{self.value}"

    def holds(self, column: pd.Series) -> pd.Series:
        """1 or 0 for each row, and NaN where the cell is missing."""
        if self.relation in _ORDERS:
            values, bound = self._comparable(column)
            result = np.where(pd.isna(values), np.nan, _ORDERS[self.relation](values, bound))
        else:
            result = self._equal(Cells(column))
        return pd.Series(compact(result), column.index, name=str(self))

    def _comparable(self, column: pd.Series) -> tuple[np.ndarray, Any]:
        if holds_dates(column):
            if not is_date(self.value):
                raise DataError(f"{self}: {self.value!r} is not a date such as 2020-03-25.")
            bound = as_dates(pd.Series([self.value], name=self.column))
            return as_dates(column).to_numpy(), bound.to_numpy()[0]
        numeral = read_numeral(self.value)
        if numeral.kind != Kind.NUMBER:
            raise DataError(f"{self}: {self.value!r} is not a number.")
        return as_numbers(column), numeral.value

    def _equal(self, cells: Cells) -> np.ndarray:
        """A cell such as "unknown" is on neither side, unless the condition names it."""
        levels = [level for level in dict.fromkeys(cells.levels) if level]
        meaning = dict(zip(levels, meanings(levels), strict=True))
        named = self._named(list({key: level for level, key in meaning.items()}.values()))
        wanted = {meaning[level] for level in named}
        equal = np.array([meaning.get(level or "") in wanted for level in cells.levels], bool)
        gaps = cells.unanswered & ~equal
        note_unanswered(cells, gaps & np.array([bool(level) for level in cells.levels], bool))
        return cells.per_row(np.where(gaps, np.nan, equal != (self.relation == "!=")), np.nan)

    def _named(self, levels: list[str]) -> list[str]:
        is_one = match_labels([tidy(self.value)], levels, truth_key) != [None]
        values = [tidy(one) for one in ([self.value] if is_one else re.split("[,|]", self.value))]
        found = match_labels(values, levels, truth_key)
        if None in found:
            raise DataError(
                f"{self}: no row of {self.column!r} is {values[found.index(None)]!r}. "
                f"It holds {listed(sorted(levels, key=natural_order)) or 'nothing'}."
            )
        return [levels[at] for at in found if at is not None]
