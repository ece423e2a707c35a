"""Opening a file: text and workbooks as a grid of text cells, other formats as they are typed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayesel.data.labels import find_name
from bayesel.data.limits import MOST_BYTES, MOST_WORKBOOK_BYTES, require_columns
from bayesel.errors import DataError, listed

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
STATISTICAL = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por"}
STATISTICAL |= {".sas7bdat": "sas7bdat", ".xpt": "xport"}
TYPED = {".parquet", ".pq", *STATISTICAL}
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
ENCODINGS += ["gb18030", "cp932", "cp949", *(f"cp{page}" for page in range(1250, 1258))]
SAMPLE_ROWS = 100
SPARE_FIELDS = 100


@dataclass
class Grid:
    """Cells by row number in the file. `lengths` counts the fields of rows not `width` long."""

    cells: pd.DataFrame
    separator: str = ""
    width: int = 0
    lengths: dict[int, int] = field(default_factory=dict)


def check_file(path: Path) -> None:
    if not path.is_file():
        raise DataError(f"{path} is {'a folder' if path.is_dir() else 'not there'}: name a file.")
    size = path.stat().st_size
    most = MOST_WORKBOOK_BYTES if path.suffix.lower() in WORKBOOKS else MOST_BYTES
    if not size:
        raise DataError(f"{path} is empty.")
    if size > most:
        raise DataError(
            f"{path} has {size / 1e6:,.0f} MB, and the limit for its kind is {most / 1e6:,.0f} MB. "
            "Export only the patients and columns that the study needs."
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Each reader has error types of its own. To the user they all mean one thing."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"{path} cannot be read: {error}") from error


def text_grid(path: Path, encoding: str | None, separator: str | None) -> Grid:
    import chardet
    from clevercsv import Detector

    raw = path.read_bytes()
    if encoding is None:
        encoding = chardet.detect(raw, max_bytes=len(raw), include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError(
            f"{path} is not text in a known encoding. Name it with --encoding, or give the file "
            "the extension of its format."
        )
    text = raw.decode(encoding).lstrip("\ufeff").rstrip("\x1a").replace("\0", "")
    if hint := re.match(r'"?sep=(.)"?[^\r\n]*', text, re.IGNORECASE):
        separator, text = separator or hint[1], text[hint.end() :]
    head = list(islice(io.StringIO(text[:2_000_000], newline=None), SAMPLE_ROWS))
    if separator is None:
        sample = "".join(line[:2000].rstrip("\n") + "\n" for line in head[:30])
        dialect = Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
        separator = (dialect and dialect.delimiter) or ","
        if separator == "," and all(";" in line for line in head if line.strip()):
            raise DataError("Every row has both ';' and ','. Name the separator with --separator.")
    if f'{separator} "' in text:
        text = text.replace(f'{separator} "', f'{separator}"')
    lengths = Counter(len(row) for row in csv.reader(head, delimiter=separator) if row)
    require_columns(max(lengths, default=0), str(path))
    return _split(text, separator, max(lengths, key=lengths.__getitem__, default=1))


def _split(text: str, separator: str, width: int) -> Grid:
    uneven: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = next(csv.reader([row.text], delimiter=separator), [])
        return "skip"

    names = [str(at) for at in range(width)]
    cells = pyarrow.csv.read_csv(
        pa.py_buffer(text.encode() + b"\n" * (not text.endswith(("\n", "\r")))),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            strings_can_be_null=True,
            null_values=[""],
        ),
    ).to_pandas()
    cells.columns = range(width)
    cells.index = pd.RangeIndex(1, len(cells) + len(uneven) + 1).difference(list(uneven))
    if uneven:
        # An overlong row is an error in any case, so its tail need not widen every other row.
        room = min(max(map(len, uneven.values())), width + SPARE_FIELDS)
        rows = [(fields + [""] * room)[:room] for fields in uneven.values()]
        rest = pd.DataFrame(rows, list(uneven), dtype=str).replace("", None)
        cells = pd.concat([cells, rest]).sort_index().astype(str)
    if '"' in text:
        _refuse_open_quote(cells, separator, width)
    return Grid(cells, separator, width, {row: len(fields) for row, fields in uneven.items()})


def _refuse_open_quote(cells: pd.DataFrame, separator: str, width: int) -> None:
    """A stray quotation mark would take the rows after it into one cell."""
    for _, column in cells.items():
        for row, cell in column[column.str.contains("[\r\n]")].items():
            if any(line.count(separator) >= max(width - 1, 1) for line in cell.splitlines()[1:]):
                raise DataError(f"Row {row} opens a quotation mark that takes in the next rows.")


def workbook_grid(path: Path, sheet: str | int | None) -> Grid:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    merges = path.suffix.lower() != ".ods"
    with CalamineWorkbook.from_path(path) as book:
        open_sheet = cache(partial(book.get_sheet_by_name, load_merged_cells=merges))
        if sheet is None:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            widths = {name: open_sheet(name).width for name in shown}
            # A sheet of one column, beside a wider one, holds notes.
            least = 2 if max(widths.values(), default=0) > 1 else 1
            filled = [name for name, width in widths.items() if width >= least]
            if len(filled) > 1:
                raise DataError(f"{path} has the sheets {listed(filled)}. Choose one with --sheet.")
            sheet = (filled or book.sheet_names)[0]
        numbered = {str(at): name for at, name in enumerate(book.sheet_names, 1)}
        if str(sheet) not in book.sheet_names:
            sheet = numbered.get(str(sheet), sheet)
        page = open_sheet(find_name(sheet, book.sheet_names, "sheet"))
        require_columns(page.width, str(path))
        rows: list[list[Any]] = page.to_python(skip_empty_area=False, preserve_errors=True)
        # A cell merged down over several rows holds for each of them.
        for (top, left), (bottom, _) in (merges and page.merged_cell_ranges) or ():
            for row in rows[top + 1 : bottom + 1]:
                if left < len(row):
                    row[left] = rows[top][left]
    texts = [[None if cell == "" else _cell_text(cell) for cell in row] for row in rows]
    return Grid(pd.DataFrame(texts, range(1, len(rows) + 1), dtype=str))


def _cell_text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        return text + "0" * (text[-4:-3] == ".")  # 1.2340 cannot be taken for a thousand
    return str(getattr(cell, "value", cell))


def typed_table(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Parquet, Stata, SPSS or SAS. Value labels replace the codes where every code has one."""
    if path.suffix.lower() not in STATISTICAL:
        table = pd.read_parquet(path)
        return table.reset_index(drop=not any(table.index.names)), []
    import pyreadstat

    table, about = getattr(pyreadstat, f"read_{STATISTICAL[path.suffix.lower()]}")(str(path))
    notes = []
    for name, labels in about.variable_value_labels.items():
        labelled = table[name].dropna().isin(list(labels))
        if labelled.all():
            table[name] = table[name].map(labels)
        elif labelled.any():
            codes = [f"{code}={label}" for code, label in labels.items()]
            notes.append(
                f"Column {name!r} keeps its numbers, as only some have labels: {listed(codes)}. "
                "Declare any that mean missing with --missing."
            )
    return table, notes
