"""Writing a table so that a spreadsheet shows its text as text."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesel.data.disk import write_atomically

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?")


def _shielded(value: object) -> object:
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def _all_shielded(column: pd.Series) -> list[object]:
    cells = column.tolist()
    if not isinstance(column.dtype, pd.StringDtype):
        return list(map(_shielded, cells))
    for row in np.flatnonzero(column.str.match("[^0-9A-Za-z]").to_numpy(bool, na_value=False)):
        cells[row] = _shielded(cells[row])
    return cells


def _digits(values: np.ndarray) -> np.ndarray:
    """As Python writes them. Arrow is several times quicker, and agrees on ordinary fractions."""
    texts = pa.array(values).cast(pa.string()).to_numpy(zero_copy_only=False)
    size = np.abs(values)
    others = ~((size >= 1e-4) & (size < 1e9) & (size != np.floor(size)))
    texts[others] = [repr(value) if value == value else "" for value in values[others].tolist()]
    return texts


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which a label such as =SUM(A1) follows an apostrophe, which `read_table` removes."""
    safe = table.copy(deep=False)
    for at, dtype in enumerate(safe.dtypes):
        if dtype == np.float64:
            safe.isetitem(at, pd.Series(_digits(safe.iloc[:, at].to_numpy()), safe.index, object))
        elif dtype.kind == "O":
            safe.isetitem(at, pd.Series(_all_shielded(safe.iloc[:, at]), safe.index, object))
    return safe.rename(columns=_shielded).to_csv(index=False, lineterminator="\r\n")


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write `csv_text`. Excel shows letters beyond ASCII only after a byte-order mark."""
    text = csv_text(table)
    write_atomically(Path(path), text.encode("ascii" if text.isascii() else "utf-8-sig"))
