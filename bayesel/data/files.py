"""What kind of file a path is, and the grid of text cells that text files and workbooks give."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from bayesel.data.codebook import Labels
from bayesel.data.disk import require_file
from bayesel.data.limits import MOST_BYTES, MOST_WORKBOOK_BYTES
from bayesel.data.notation import Notation
from bayesel.errors import DataError, listed

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
STATISTICAL = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por"}
STATISTICAL |= {".sas7bdat": "sas7bdat", ".xpt": "xport"}
SAMPLE_ROWS = 100
ZIP_START, OLE_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

RowsByColumn = dict[int, list[int]]
ValueLabels = Mapping[str, Mapping[Any, str]]


@dataclass
class Grid:
    """Cells by their row's number in the file, and by their column's position.

    `lengths` counts each row's fields, where they may differ. `percent` and `uncalculated` give,
    by column, a workbook's rows that are shown as percentages, or have a formula and no result.
    """

    cells: pd.DataFrame
    separator: str = ""
    lengths: np.ndarray | None = None
    percent: RowsByColumn = field(default_factory=dict)
    uncalculated: RowsByColumn = field(default_factory=dict)

    def fields_in(self, rows: Any) -> np.ndarray:
        """How many fields these rows have."""
        if self.lengths is None:
            return np.full(np.shape(rows), self.cells.shape[1])
        return self.lengths[np.asarray(rows) - 1]


@dataclass(frozen=True)
class Contents:
    """A file's table, a note of all that was passed over, and what the file says of its columns.

    `stated` holds the units that a row of units, a description or a cell's format gives. A grid
    has a `separator` ("" in a workbook), and `uncalculated`: the first row of each column that has
    a formula without a result. A file with types has `labels` for its columns' codes, and may have
    `described` the columns themselves.
    """

    table: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    stated: dict[str, Notation] = field(default_factory=dict)
    separator: str | None = None
    uncalculated: dict[str, int] = field(default_factory=dict)
    labels: ValueLabels | None = None
    described: Labels = field(default_factory=dict)


@contextmanager
def _only_member(path: Path) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        names = [name for name in names if not name.endswith("/")]
        if len(names) != 1 or _is_binary(Path(names[0])):
            raise DataError(f"{path} holds {listed(names)}. Unpack it, and name the table's file.")
        with archive.open(names[0]) as stream:
            yield stream


_PACKED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def _is_binary(path: Path) -> bool:
    return path.suffix.lower() in {*WORKBOOKS, *PARQUET, *STATISTICAL}


def kind_of(path: Path) -> str:
    """One of "text", "workbook", "parquet" or "statistical". Many an export named .xls is text."""
    require_file(path)
    suffix, size = path.suffix.lower(), path.stat().st_size
    if not size:
        raise DataError(f"{path} is empty.")
    with path.open("rb") as stream:
        is_workbook = stream.read(4) in (ZIP_START, OLE_START) and suffix not in _PACKED
    _require_size(path, size, MOST_WORKBOOK_BYTES if is_workbook else MOST_BYTES)
    if suffix in _PACKED and _is_binary(Path(path.stem)):
        raise DataError(f"{path} is compressed, and only text is read so. Unpack it.")
    if is_workbook:
        return "workbook"
    return "parquet" if suffix in PARQUET else "statistical" if suffix in STATISTICAL else "text"


def _require_size(path: Path, size: int, most: int) -> None:
    if size > most:
        raise DataError(
            f"{path} is over the limit for its kind, {most / 1e6:,.0f} MB. Export only the "
            "patients and columns that the study needs."
        )


def unpacked(path: Path) -> bytes:
    if path.suffix.lower() not in _PACKED:
        return path.read_bytes()
    content = bytearray()
    with _PACKED[path.suffix.lower()](path) as stream:
        while block := stream.read(1 << 24):
            content += block
            _require_size(path, len(content), MOST_BYTES)
    return bytes(content)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Each reader has error types of its own. To the user they all mean one thing."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"{path} cannot be read: {error}") from error
