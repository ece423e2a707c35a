"""Files as people save them, to clean tables."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data import files
from bayesel.data.cells import Cells, Marks
from bayesel.data.columns import as_numbers, as_table, compact, warn_of
from bayesel.data.dates import as_dates, holds_dates, orders_shown
from bayesel.data.labels import EVERY_COLUMN, label_text
from bayesel.data.layout import find_table
from bayesel.data.limits import require_columns
from bayesel.data.notation import Notation, Record, remember, written_in
from bayesel.data.options import ReadOptions
from bayesel.data.roles import is_named_identifier
from bayesel.errors import DataError

_DECIMALS = r"\s*[<>]?-?(?:\d[\d{0} ]*{1}(?:\d\d?|\d{{4,}})|(?:0|\d{{4,}}){1}\d+)\s*"
_PLAIN = (Notation(), Notation(decimal="."))  # as a DataFrame is read, so not worth remembering


class Source:
    """A table whose cells are still as typed, and the conventions by which to read them.

    A file's rows are labelled with their numbers in it, so that a message can point to them.
    """

    def __init__(self, data: pd.DataFrame | str | Path, options: ReadOptions) -> None:
        self.options = options
        self.notes: list[str] = []
        self._separator: str | None = None
        self._is_typed = False
        self._stated: dict[str, Notation] = {}  # the units that the file gives beside its cells
        self._records: dict[str, Record] = {}
        if not isinstance(data, pd.DataFrame | str | Path):
            raise DataError(f"Give a file's path or a DataFrame, not a {type(data).__name__}.")
        is_file = isinstance(data, str | Path)
        self.cells = as_table(self._open(Path(data).expanduser()) if is_file else data)
        require_columns(self.cells.shape[1])

    def _open(self, path: Path) -> pd.DataFrame:
        files.check_file(path)
        suffix, options = path.suffix.lower(), self.options
        is_text = suffix not in files.WORKBOOKS | files.TYPED
        if options.sheet is not None and suffix not in files.WORKBOOKS:
            raise DataError(f"sheet: {path} is not a workbook.")
        if not is_text and (options.separator or options.encoding):
            raise DataError(f"separator and encoding apply to text files, and {path} is not one.")
        with files.reading(path):
            if suffix in files.TYPED:
                table, self.notes = files.typed_table(path)
                self._is_typed = True
                return table.rename(columns=label_text).set_axis(range(1, len(table) + 1))
            if is_text:
                grid = files.text_grid(path, options.encoding, options.separator)
            else:
                grid = files.workbook_grid(path, options.sheet)
        self._separator = grid.separator
        table, self.notes = find_table(grid)
        return table

    def correct(self, lenient: bool = False) -> "Source":
        """Apply the options that name columns. If `lenient`, the table may lack some of these."""
        options = self.options.within(list(self.cells.columns)) if lenient else self.options
        self.cells, notes = options.applied(self.cells)
        self.notes += notes
        return self

    @cached_property
    def marks(self) -> Marks:
        if self.options.decimal:
            return Marks(self.options.decimal == ",", self.options.decimal == ".", True, True)
        if self._separator is None:
            return Marks()
        texts = [column for _, column in self.cells.iloc[:5000].items() if column.dtype == "str"]
        comma, point = (
            any(column.str.fullmatch(_DECIMALS.format(*marks)).any() for column in texts)
            for marks in ((".", ","), (",", r"\."))
        )
        european = self._separator == ";"
        if comma:
            thousands = False if european and not point else None
            return Marks(None if point else True, thousands, True, not point)
        if point or self._separator in (",", ""):
            return Marks(by_column=True, proved=point)
        return Marks(None, None if european else True, True)

    @cached_property
    def _date_orders(self) -> set[str]:
        """The orders that the table's dates prove."""
        dated = (c for _, c in self.cells.items() if c.dtype.kind == "O" and holds_dates(c))
        return set().union(*map(orders_shown, dated))

    def dates(self, column: pd.Series) -> pd.Series:
        return as_dates(column, self.options.date_order, lambda: self._date_orders)

    def read(self, column: pd.Series) -> pd.Series:
        """A column of these cells as numbers, dates, truth values or labels."""
        if column.dtype.kind == "f":
            as_numbers(column)
        if column.dtype.kind != "O":
            return column
        if isinstance(column.dtype, pd.CategoricalDtype):
            cells = Cells(column)
            self.notes += cells.factor_notes()
            factor = cells.factor()
            if cells.declared and not column.dtype.ordered:  # the first level stays the reference
                factor = factor.as_unordered()
            return pd.Series(factor, column.index, name=column.name)
        if holds_dates(column):
            try:
                return self.dates(column)
            except DataError as error:  # no model uses a date, so this need not stop one
                self.notes.append(f"{error} The column stays text.")
                return column
        return pd.Series(self._values(Cells(column, self.marks)), column.index, name=column.name)

    def _values(self, cells: Cells) -> Any:
        if not cells.rows_of[1:].any():
            return np.full(len(cells.codes), np.nan)
        if cells.is_truth:
            numbers = cells.numbers()
            return pd.array(numbers, "boolean") if np.isnan(numbers).any() else numbers == 1
        if cells.is_numeric and not (_are_codes(cells) or (self._is_typed and cells.is_coded)):
            numbers = cells.numbers()
            self.notes += cells.number_notes()
            if (written := written_in(cells)) not in _PLAIN or cells.marks_are_guessed:
                self._records[str(cells.column.name)] = Record(
                    written, None, bool(written.unit), cells.marks_are_guessed
                )
            return compact(numbers)
        self.notes += cells.factor_notes()
        return pd.Series(cells.factor()).astype("str").array

    def table(self, names: Collection[str] | None = None) -> pd.DataFrame:
        """These columns, or all, in a table that remembers how they were written."""
        wanted = self.cells.columns if names is None else names
        columns = {name: self.read(self.cells[name]) for name in wanted}
        return self.remembering(pd.DataFrame(columns, self.cells.index))

    def remembering(self, table: pd.DataFrame) -> pd.DataFrame:
        """Mark a table of these columns, read or not, with their units, marks and codes."""
        codes = self.options.missing_codes(table.columns.tolist())
        shared = codes.get(EVERY_COLUMN, ())
        records = {name: Record(Notation(missing=own)) for name, own in codes.items()}
        for name in table.columns.intersection([*self._records, *self._stated]):
            record = self._records.get(name, Record(Notation()))
            notation = replace(record.notation, missing=codes.get(name, shared))
            if not notation.unit and (stated := self._stated.get(name)):
                notation = replace(notation, unit=stated.unit, scale=stated.scale)
            span = None
            if (notation.unit or record.guessed) and table[name].dtype.kind in "iuf":
                span = (float(table[name].min()), float(table[name].max()))
            records[name] = replace(record, notation=notation, span=span)
        return remember(table, records)


def _are_codes(cells: Cells) -> bool:
    """Identifiers that numbers would spoil: with letters, leading zeros, or too many digits."""
    large = (np.abs(cells.numerals["point"]) >= 2**53).any()
    if large and all(text.isdigit() for text in cells.texts):
        return True
    named = is_named_identifier(str(cells.column.name), len(cells.values), int(cells.counts.sum()))
    return named and bool(
        cells.rows_of[2:].any() or any(t[:1] == "0" != t for t in cells.texts if t.isdigit())
    )


def read_table(
    path: str | Path,
    *,
    categorical: Collection[str] = (),
    missing: Mapping[str, Any] | None = None,
    drop: Collection[str] = (),
    sheet: str | int | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV, Excel, Parquet, Stata, SPSS or SAS. A warning counts all that is passed over.

    Parameters
    ----------
    categorical : Columns whose numbers are codes for levels.
    missing : Codes that mean missing, by column or for all: `{"chol": 0, "*": [-99, 999]}`.
    drop : Columns to leave unread.
    sheet : A workbook's sheet, by name or by number from 1. Needed if several hold data.
    date_order : "dmy" or "mdy". Needed if no date in the file shows it.
    decimal : "." or ",". Needed if nothing in the file shows what 1,234 means.
    separator, encoding : Of a text file, should their detection fail.
    """
    options = ReadOptions(
        categorical, missing or {}, drop, sheet, date_order, decimal, separator, encoding
    )
    source = Source(path, options).correct()
    table = source.table().reset_index(drop=True)
    warn_of(source.notes)
    return table
