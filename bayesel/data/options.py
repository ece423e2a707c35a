"""What the user says of a table to correct how it is read."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from bayesel.data.cells import Cells, coded_missing
from bayesel.data.dates import ORDERS
from bayesel.data.files import ValueLabels
from bayesel.data.labels import (
    EVERY_COLUMN,
    find_names,
    label_key,
    label_text,
    match_name,
    split_names,
)
from bayesel.data.typed import labelled
from bayesel.errors import DataError, counted, listed, require_known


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
    header: int | str | None = None

    def __post_init__(self) -> None:
        if self.date_order is not None:
            require_known(self.date_order, ORDERS, "date_order")
        if self.decimal is not None:
            require_known(self.decimal, [".", ","], "decimal")
        if self.separator is not None and len(self.separator) != 1:
            raise DataError(f"separator must be one character, not {self.separator!r}.")
        if not isinstance(self.missing, Mapping):
            raise DataError('missing maps a column, or "*", to its codes: {"chol": 0}.')

    @property
    def header_rows(self) -> tuple[int, int] | None:
        """The row of the names, and the last row of the header."""
        if self.header is None:
            return None
        found = re.fullmatch(r"([1-9]\d*)(?:-(\d+))?", str(self.header))
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise DataError(
                "header is the row of the names, counted from 1 as in a spreadsheet, or rows such "
                f"as '1-3' of which the first has the names. It cannot be {self.header!r}."
            )
        return int(found[1]), int(found[2] or found[1])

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
        return replace(self, sheet=None, separator=None, encoding=None, header=None)

    def check_names(self, names: Collection[str]) -> None:
        find_names(self.categorical, names, "categorical")
        find_names(self.drop, names, "drop")
        find_names([name for name in self.missing if name != EVERY_COLUMN], names, "missing")

    def missing_codes(self, names: Collection[str]) -> dict[str, tuple[str, ...]]:
        """The codes of each column that has its own, and under "*" those of all the others."""
        shared = _codes(self.missing.get(EVERY_COLUMN, []))
        found = {EVERY_COLUMN: shared} if shared else {}
        for given, codes in self.missing.items():
            for name in split_names(given, names):
                if column := match_name(name, names):
                    found[column] = [*found.get(column, shared), *_codes(codes)]
        return {name: tuple(dict.fromkeys(codes)) for name, codes in found.items()}

    def applied(
        self, cells: pd.DataFrame, labels: ValueLabels | None = None
    ) -> tuple[pd.DataFrame, list[str]]:
        """The cells after `drop`, `missing` and `categorical`, and a count of what went missing.

        Where the cells are codes that have `labels`, `missing` may name either.
        """
        names, notes, labels = list(cells.columns), [], labels or {}
        cells = cells.drop(columns=find_names(self.drop, names, "drop"))
        for name, given in self.missing.items():
            codes, total = _codes(given), 0
            named = names if name == EVERY_COLUMN else find_names(name, names, "missing")
            for column in cells.columns.intersection(named):
                own = labels.get(column, {})
                meant = [code for code in own if label_key(own[code]) in map(label_key, codes)]
                if (coded := coded_missing(cells[column], [*codes, *meant])).any():
                    cells[column], total = cells[column].mask(coded), total + int(coded.sum())
            where = "All columns" if name == EVERY_COLUMN else f"Column {listed(named)}"
            notes.append(f"{where}: {counted(total, 'cell')} of {listed(codes)} read as missing.")
        cells, unlabelled = labelled(cells, labels)
        declared = find_names(self.categorical, names, "categorical")
        for column in cells.columns.intersection(declared):
            if cells[column].dtype != "category":
                cells[column] = Cells(cells[column]).factor(merge=False)
        return cells, [*unlabelled, *notes]


def _codes(given: Any) -> list[str]:
    codes = given if isinstance(given, list | tuple | set) else [given]
    return [label_text(code) for code in codes]
