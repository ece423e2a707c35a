"""Conditions as people type them: `status=dead`, `num>0`, `site=va,hungarian`."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor, as_numbers, compact
from bayesel.data.dates import as_dates, holds_dates, is_date
from bayesel.data.labels import find_name, match_name, truth_key
from bayesel.data.numerals import Kind, read_numeral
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
            factor = as_factor(column).array
            equal = self._among(list(factor.categories))
            result = np.append(equal != (self.relation == "!="), np.nan)[factor.codes]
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
        return as_numbers(column), numeral.comma if np.isnan(numeral.point) else numeral.point

    def _among(self, levels: list[str]) -> np.ndarray:
        keys = [truth_key(level) for level in levels]
        wanted = [self.value] if truth_key(self.value) in keys else re.split("[,|]", self.value)
        for value in wanted:
            if truth_key(value) not in keys:
                raise DataError(
                    f"{self}: no row of {self.column!r} is {value.strip()!r}. "
                    f"It holds {listed(levels) or 'nothing'}."
                )
        return np.isin(keys, [truth_key(value) for value in wanted])
