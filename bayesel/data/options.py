"""What the user says of a table to correct how it is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.cells import Cells
from bayesel.data.dates import ORDERS
from bayesel.data.labels import find_names, label_key, match_name, split_names
from bayesel.errors import DataError, counted, listed, require_known

EVERY_COLUMN = "*"


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_table`."""

    categorical: Collection[str] = ()
    missing: Mapping[str, Any] = field(default_factory=dict)
    drop: Collection[str] = ()
    sheet: str | int | None = None
    date_order: str | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.date_order is not None:
            require_known(self.date_order, ORDERS, "date_order")
        if self.decimal is not None:
            require_known(self.decimal, [".", ","], "decimal")
        if self.separator is not None and len(self.separator) != 1:
            raise DataError(f"separator must be one character, not {self.separator!r}.")
        if not isinstance(self.missing, Mapping):
            raise DataError('missing maps a column, or "*", to its codes: {"chol": 0}.')

    def within(self, names: Collection[str]) -> "ReadOptions":
        """The same, less what they say of columns other than these."""
        categorical, drop = (
            [name for name in split_names(texts, names) if match_name(name, names)]
            for texts in (self.categorical, self.drop)
        )
        missing = {
            name: codes
            for name, codes in self.missing.items()
            if name == EVERY_COLUMN or match_name(name, names)
        }
        return replace(self, categorical=categorical, drop=drop, missing=missing)

    def for_companion(self) -> "ReadOptions":
        """For a second file from the same system, which may be of another format."""
        return replace(self, sheet=None, separator=None, encoding=None)

    def check_names(self, names: Collection[str]) -> None:
        find_names(self.categorical, names, "categorical")
        find_names(self.drop, names, "drop")
        find_names([name for name in self.missing if name != EVERY_COLUMN], names, "missing")

    def applied(self, cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """The cells after `drop`, `missing` and `categorical`, and a count of what went missing."""
        names, notes = list(cells.columns), []
        cells = cells.drop(columns=find_names(self.drop, names, "drop"))
        for name, given in self.missing.items():
            codes = given if isinstance(given, list | tuple | set) else [given]
            keys, total = {label_key(code) for code in codes}, 0
            named = names if name == EVERY_COLUMN else find_names(name, names, "missing")
            for column in cells.columns.intersection(named):
                found = Cells(cells[column])
                coded = found.per_row(np.array([label_key(t) in keys for t in found.texts]), False)
                cells[column], total = cells[column].mask(coded > 0), total + int(coded.sum())
            where = "All columns" if name == EVERY_COLUMN else f"Column {listed(named)}"
            notes.append(f"{where}: {counted(total, 'cell')} of {listed(codes)} read as missing.")
        for column in cells.columns.intersection(
            find_names(self.categorical, names, "categorical")
        ):
            cells[column] = Cells(cells[column]).factor()
        return cells, notes
