"""Writing a table so that a spreadsheet shows its text as text."""

import re
from pathlib import Path

import pandas as pd

from bayesel.data.disk import write_atomically

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?")


def _shielded(value: object) -> object:
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which a label such as =SUM(A1) follows an apostrophe, which `read_table` removes."""
    safe = table.copy(deep=False)
    for at, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            cells = [_shielded(value) for value in safe.iloc[:, at].tolist()]
            safe.isetitem(at, pd.Series(cells, safe.index, object))
    return safe.rename(columns=_shielded).to_csv(index=False, lineterminator="\r\n")


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write `csv_text`. Excel shows letters beyond ASCII only after a byte-order mark."""
    text = csv_text(table)
    write_atomically(Path(path), text.encode("ascii" if text.isascii() else "utf-8-sig"))
