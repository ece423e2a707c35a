"""A text file as a grid: one call finds the encoding, one the separator, and one parses."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesel.data.files import Grid, unpacked
from bayesel.data.limits import MOST_COLUMNS, require_columns
from bayesel.errors import DataError

ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
ENCODINGS += ["gb18030", "cp932", "cp949", *(f"cp{page}" for page in range(1250, 1258))]
SEPARATORS = ",;\t|"
SAMPLE_LINES = 30
SPARE_FIELDS = 100
LARGE_BYTES = 4_000_000
BATCH_ROWS = 500  # so few rows are Python objects at any time
_DECLARED = re.compile(r'"?sep=(.)', re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|html|table|meta|head)\b", re.IGNORECASE)
_MARKED = re.compile(r"[;\t|]|(?<!\d),|,(?!\d)")  # a separator, and no decimal comma
_ROWS = pa.list_(pa.large_string())


def text_grid(path: Path, encoding: str | None, separator: str | None, header: int = 1) -> Grid:
    raw = unpacked(path)
    stream = io.TextIOWrapper(io.BytesIO(raw), encoding or _encoding(raw, path), newline="")
    first = _rewound(stream).readline()
    if _MARKUP.match(first):
        raise DataError(f"{path} is a web page or XML. Open it, and save it as .xlsx or CSV.")
    declared = _DECLARED.match(first)
    if separator is None:
        lines = islice(_rewound(stream), header - 1, None)
        separator = declared[1] if declared else _separator(lines)
    is_large = len(raw) > LARGE_BYTES and not declared
    if is_large and (plain := _plain_grid(raw, stream.encoding, separator)):
        return plain
    reader = csv.reader(_rewound(stream), delimiter=separator, skipinitialspace=True)
    rows = _parsed(reader)
    if reader.line_num > len(rows):
        _refuse_open_quote(rows, separator)
    grid = _grid(rows, separator, str(path))
    return replace(grid, cells=grid.cells.iloc[1:]) if declared else grid


def _encoding(raw: bytes, path: Path) -> str:
    import chardet

    found = chardet.detect(raw, max_bytes=max(len(raw), 1), include_encodings=ENCODINGS)["encoding"]
    if found is None:
        raise DataError(
            f"{path} is not text in a known encoding. Name it with encoding=, or give the file "
            "the extension of its format.",
            options=["encoding"],
        )
    return found


def _rewound(stream: io.TextIOWrapper) -> io.TextIOWrapper:
    """At the start, past a byte-order mark that the encoding has left."""
    stream.seek(0)
    if stream.read(1) != "\ufeff":
        stream.seek(0)
    return stream


def _separator(lines: Iterator[str]) -> str:
    filled = (line[:2000].rstrip("\r\n").replace("\0", " ") for line in lines if line.strip())
    sample = list(islice((line for line in filled if line[0] != "#"), SAMPLE_LINES))
    # Labels hold spaces too, so these separate only where nothing else can.
    spaced = [line for line in sample if " " in line.strip()]
    marked = [line for line in sample if _MARKED.search(line)]
    if len(spaced) == len(sample) > 1 and not marked:
        return " "
    if set(SEPARATORS).intersection("".join(sample)) <= {","}:
        return ","
    from clevercsv import Detector  # slow to import

    dialect = Detector().detect("\n".join([*sample, ""]), delimiters=list(SEPARATORS))
    separator = (dialect and dialect.delimiter) or ","
    if separator == "," and marked and all(";" in line for line in sample):
        raise DataError(
            "Every row has both ';' and ','. Name the separator.", options=["separator"]
        )
    return separator


def _plain_grid(raw: bytes, encoding: str, separator: str) -> Grid | None:
    """The same grid several times sooner, if each line is one full row and none is padded."""
    width = raw.count(separator.encode(), 0, raw.find(b"\n")) + 1
    is_padded = b" " in raw and b' "' in raw  # the search for one byte is far quicker
    if width > MOST_COLUMNS or separator == " " or b"\0" in raw or is_padded:
        return None
    names = [str(at) for at in range(width)]
    codec = "utf-8" if encoding == "ascii" else encoding  # Arrow need not convert UTF-8
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(raw),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, encoding=codec),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                strings_can_be_null=True,
                null_values=[""],
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != raw.count(b"\n") + (not raw.endswith(b"\n")):
        return None
    return Grid(_numbered(table.combine_chunks().columns, len(table)), separator)


def _parsed(reader: Iterator[list[str]]) -> pa.ListArray:
    batches: list[pa.Array] = []
    while not batches or len(batches[-1]) == BATCH_ROWS:
        batch: list[list[str]] = []
        try:
            batch.extend(islice(reader, BATCH_ROWS))
        except csv.Error as error:
            row = BATCH_ROWS * len(batches) + len(batch) + 1
            raise DataError(f"Row {row} opens a quotation mark that never ends: {error}.") from None
        batches.append(pa.array(batch, _ROWS))
    return pa.concat_arrays(batches)


def _grid(rows: pa.ListArray, separator: str, name: str) -> Grid:
    edges, fields = rows.offsets.to_numpy(), rows.values
    starts, lengths = edges[:-1], np.diff(edges)
    usual = _usual_length(rows)
    require_columns(usual, name)
    # An overlong row is an error in any case, so its tail need not widen every other row.
    width = min(int(lengths.max(initial=0)), usual + SPARE_FIELDS)
    filled = np.append(pc.binary_length(fields).to_numpy() > 0, False)
    at = np.arange(width)[:, None]
    places = np.where(at < lengths, starts + at, len(fields)).ravel()
    cells = fields.take(pa.array(places, mask=~filled[places]))
    columns = [cells.slice(column * len(rows), len(rows)) for column in range(width)]
    return Grid(_numbered(columns, len(rows)), separator, lengths)


def _numbered(columns: list[pa.Array], rows: int) -> pd.DataFrame:
    """Text by each row's number in the file, and by each column's position."""
    text = pd.StringDtype("pyarrow", np.nan)
    arrays = {at: pd.arrays.ArrowStringArray(one, dtype=text) for at, one in enumerate(columns)}
    return pd.DataFrame(arrays, pd.RangeIndex(1, rows + 1), copy=False)


def _usual_length(rows: pa.ListArray) -> int:
    lengths = rows.value_lengths().to_numpy()
    return int(np.bincount(lengths[lengths > 0], minlength=1).argmax())


def _refuse_open_quote(rows: pa.ListArray, separator: str) -> None:
    """A stray quotation mark would take the rows after it into one cell."""
    fields, edges, width = rows.values, rows.offsets.to_numpy(), _usual_length(rows)
    broken = pc.indices_nonzero(pc.match_substring_regex(fields, "[\r\n]"))
    for at, cell in zip(broken.to_pylist(), fields.take(broken).to_pylist(), strict=True):
        if any(line.count(separator) >= max(width - 1, 1) for line in cell.splitlines()[1:]):
            row = np.searchsorted(edges, at, "right")
            raise DataError(f"Row {row} opens a quotation mark that takes in the next rows.")
