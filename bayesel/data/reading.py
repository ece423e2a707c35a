"""Files as people save them, to clean tables."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesel.data import files
from bayesel.data.cells import Cells, Marks
from bayesel.data.codebook import attach
from bayesel.data.columns import as_numbers, compact, warn_of
from bayesel.data.dates import as_dates, holds_dates, orders_shown
from bayesel.data.delimited import text_grid
from bayesel.data.files import Contents
from bayesel.data.frames import as_pandas, as_table
from bayesel.data.labelling import GivenLabels, study_labels
from bayesel.data.labels import EVERY_COLUMN
from bayesel.data.layout import find_table
from bayesel.data.limits import require_columns
from bayesel.data.notation import Notation, Record, remember, written_in
from bayesel.data.options import ReadOptions
from bayesel.data.roles import is_named_identifier, may_name_identifier
from bayesel.data.typed import labelled, read_parquet, read_statistical
from bayesel.data.workbooks import workbook_grid
from bayesel.errors import DataError, listed

_DECIMALS = r"^\s*[<>]?-?(?:\d[\d{0} ]*[{1}](?:\d\d?|\d{{4,}})|(?:0|\d{{4,}})[{1}]\d+)\s*$"
_WHOLE = r"^-?[0-9]+$"
_POINTED = r"^-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9][0-9]?)?$"
_APPLIES_TO = {
    "sheet": ({"workbook"}, "a workbook"),
    "separator": ({"text"}, "a text file"),
    "encoding": ({"text", "statistical"}, "a text, Stata, SPSS or SAS file"),
    "header": ({"text", "workbook"}, "a text file or a workbook"),
}
_PLAIN = (Notation(), Notation(decimal="."))  # as a DataFrame is read, so not worth remembering


class Source:
    """A table whose cells are still as typed, and the conventions by which to read them.

    A file's rows are labelled with their numbers in it, so that a message can point to them.
    """

    def __init__(
        self, data: pd.DataFrame | str | Path, options: ReadOptions, every_row: bool = False
    ) -> None:
        self.options, data = options, as_pandas(data)
        if isinstance(data, str | Path):
            self._file = _contents(Path(data).expanduser(), options, every_row)
        elif isinstance(data, pd.DataFrame):
            self._file = Contents(data)
        else:
            raise DataError(f"Give a file's path or a DataFrame, not a {type(data).__name__}.")
        self.cells = labelled(as_table(self._file.table), self._file.labels or {})[0]
        require_columns(self.cells.shape[1])
        self.notes = self._file.notes
        self._records: dict[str, Record] = {}

    def correct(self, lenient: bool = False) -> "Source":
        """Apply the options that name columns. If `lenient`, the table may lack some of these."""
        options = self.options.within(list(self.cells.columns)) if lenient else self.options
        self.cells, notes = options.applied(as_table(self._file.table), self._file.labels)
        self.notes += notes
        if names := [name for name in self._file.uncalculated if name in self.cells]:
            raise DataError(
                f"The formulas in {listed(names)} have no stored results (the first is in row "
                f"{self._file.uncalculated[names[0]]}). Open the workbook in a spreadsheet program "
                "and save it, or leave them out with drop=.",
                options=["drop"],
            )
        return self

    @cached_property
    def marks(self) -> Marks:
        if self.options.decimal:
            return Marks(self.options.decimal == ",", self.options.decimal == ".", True, True)
        if self._file.separator is None:
            return Marks()
        comma, point = _decimal_marks(self.cells.iloc[:5000])
        european = self._file.separator == ";"
        if comma:
            thousands = False if european and not point else None
            return Marks(None if point else True, thousands, True, not point)
        if point or self._file.separator in (",", ""):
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
            return pd.Series(as_numbers(column), column.index, name=column.name)
        if column.dtype.kind != "O":
            return column
        if isinstance(column.dtype, pd.CategoricalDtype):
            cells = Cells(column)
            self.notes += cells.factor_notes()
            factor = cells.factor()
            if cells.declared and not column.dtype.ordered:  # the first level stays the reference
                factor = factor.as_unordered()
            return pd.Series(factor, column.index, name=column.name)
        if (numbers := self._plain_numbers(column)) is not None:
            return pd.Series(compact(numbers), column.index, name=column.name, copy=False)
        if holds_dates(column):
            try:
                return self.dates(column)
            except DataError as error:  # no model uses a date, so this need not stop one
                self.notes.append(error.message + " The column stays text.")
                return column
        return pd.Series(self._values(Cells(column, self.marks)), column.index, name=column.name)

    def _plain_numbers(self, column: pd.Series) -> np.ndarray | None:
        """What `_values` gives, many times sooner, where no cell or mark leaves any doubt."""
        is_text = isinstance(column.dtype, pd.StringDtype) and self._file.labels is None
        if not is_text or may_name_identifier(str(column.name)):
            return None
        texts = column.array.__arrow_array__()  # pa.array takes longer than a short column does
        pattern = _POINTED if self.marks.point and self.marks.proved else _WHOLE
        if not pc.all(pc.match_substring_regex(texts, pattern)).as_py():
            return None
        numbers = texts.cast(pa.float64()).to_numpy(zero_copy_only=False).copy()
        return None if (np.abs(numbers) >= 2**53).any() else numbers  # those may be codes

    def _values(self, cells: Cells) -> Any:
        if not cells.rows_of[1:].any():
            return np.full(len(cells.codes), np.nan)
        if cells.is_truth:
            numbers = cells.numbers()
            return pd.array(numbers, "boolean") if np.isnan(numbers).any() else numbers == 1
        has_types = self._file.labels is not None
        if cells.is_numeric and not (_are_codes(cells) or (has_types and cells.is_coded)):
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
        """Mark a table of these columns, read or not, with their labels, units, marks and codes."""
        codes = self.options.missing_codes(table.columns.tolist())
        shared = codes.get(EVERY_COLUMN, ())
        records = {name: Record(Notation(missing=own)) for name, own in codes.items()}
        for name in table.columns.intersection([*self._records, *self._file.stated]):
            record = self._records.get(name, Record(Notation()))
            notation = replace(record.notation, missing=codes.get(name, shared))
            if not notation.unit and (stated := self._file.stated.get(name)):
                notation = replace(notation, unit=stated.unit, scale=stated.scale)
            span = None
            if (notation.unit or record.guessed) and table[name].dtype.kind in "iuf":
                span = (float(table[name].min()), float(table[name].max()))
            records[name] = replace(record, notation=notation, span=span)
        return remember(attach(table, self._file.described), records)


def _contents(path: Path, options: ReadOptions, every_row: bool) -> Contents:
    header = options.header_rows
    with files.reading(path):
        kind = files.kind_of(path)
        for option, (kinds, what) in _APPLIES_TO.items():
            if getattr(options, option) is not None and kind not in kinds:
                raise DataError(f"{option}: {path} is not {what}.")
        if kind == "parquet":
            return read_parquet(path)
        if kind == "statistical":
            return read_statistical(path, options.encoding)
        if kind == "workbook":
            grid = workbook_grid(path, options.sheet)
        else:
            grid = text_grid(path, options.encoding, options.separator, (header or [1])[0])
    return find_table(grid, header, every_row)


def _decimal_marks(cells: pd.DataFrame) -> tuple[bool, bool]:
    """Whether some cell can only have a decimal comma, and some only a decimal point."""
    text = (column.array for _, column in cells.items() if isinstance(column.dtype, pd.StringDtype))
    columns = [pa.chunked_array(column.__arrow_array__()) for column in text]
    chunks = [chunk for column in columns for chunk in column.chunks]
    texts = pa.chunked_array(chunks, pa.large_string()).unique()

    def shown(mark: str, other: str) -> bool:
        marked = texts.filter(pc.match_substring(texts, mark))
        return bool(pc.any(pc.match_substring_regex(marked, _DECIMALS.format(other, mark))).as_py())

    return shown(",", "."), shown(".", ",")


def _are_codes(cells: Cells) -> bool:
    """Identifiers that numbers would spoil: with letters, leading zeros, or too many digits."""
    large = (np.abs(cells.numerals["point"]) >= 2**53).any()
    if large and all(text.isdigit() for text in cells.texts):
        return True
    named = is_named_identifier(str(cells.column.name), len(cells.values), int(cells.counts.sum()))
    if not named or cells.rows_of[2:].any():
        return named
    return bool(pd.Series(cells.values).astype("str").str.fullmatch(r"\s*0\d+\s*").any())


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
    header: int | str | None = None,
    labels: GivenLabels = None,
) -> pd.DataFrame:
    """Read a table from CSV, TSV, Excel, Parquet, Stata, SPSS or SAS.

    It finds the encoding, the separator and the header, and reads numbers, dates and labels as
    people type them. A warning counts all that is passed over or changed.

    Parameters
    ----------
    path : str or Path
        The file. Text may be compressed as .gz, .bz2, .xz or .zip.
    categorical : collection of str, default=()
        Columns whose cells are codes. Each code is a level, exactly as it is typed.
    missing : mapping, default=None
        Codes that mean missing, by column or under "*" for all: ``{"chol": 0, "*": [-99, 999]}``.
    drop : collection of str, default=()
        Columns to leave unread.
    sheet : str or int, default=None
        A workbook's sheet, by name or by number from 1. Needed if several hold data.
    date_order : {"dmy", "mdy"}, default=None
        Whether the day or the month comes first. Needed if no date in the file shows it.
    decimal : {".", ","}, default=None
        The decimal mark. Needed if nothing in the file shows what 1,234 means.
    separator : str, default=None
        The character between the fields of a text file, should its detection fail.
    encoding : str, default=None
        The encoding of a text, Stata, SPSS or SAS file, should its detection fail.
    header : int or str, default=None
        The row of the names, counted from 1, should its detection fail. With rows such as "1-3",
        the first has the names and the data start after the last.
    labels : dict, DataFrame or path, default=None
        What reports call the columns, as in `compare`. Stata, SPSS and SAS files have their own.

    Returns
    -------
    DataFrame
        A row per patient. Its ``attrs`` remember each column's label, unit, decimal mark and
        missing codes, so that a model fitted to it reads new rows alike.

    Raises
    ------
    DataError
        If the file or a cell cannot be read. The message names the column and the file's row.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import bayesel as bs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "cohort.csv")
    ...     _ = path.write_text("age;creatinine;seen\\n61;1,25;25/03/2020\\n74;0,9;01/04/2020\\n")
    ...     bs.read_table(path)
       age  creatinine       seen
    0   61        1.25 2020-03-25
    1   74        0.90 2020-04-01
    """
    options = ReadOptions(
        categorical, missing or {}, drop, sheet, date_order, decimal, separator, encoding, header
    )
    source = Source(path, options).correct()
    table = source.table().reset_index(drop=True)
    warn_of(source.notes)
    return table if labels is None else attach(table, study_labels(labels, table))
