"""Writing a table so that a spreadsheet shows its text as text."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesel.data.disk import write_atomically

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?")
_TEXT = pa.large_string()


def _shielded(value: object) -> object:
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def _texts(column: pd.Series) -> pa.Array:
    """Each cell as it is written, without its quotation marks."""
    if column.dtype == np.float64:
        return _digits(column.to_numpy())
    if column.dtype == np.int64:
        return pa.array(column.to_numpy()).cast(_TEXT)
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.StringDtype):
        column = pd.Series(list(map(_shielded, column.tolist())), dtype=object)
        return _array(column.map(str, na_action="ignore").astype("str"))
    texts = _array(column.astype("str"))
    if column.dtype.kind != "O":
        return texts
    risky = pc.match_substring_regex(texts, "^[^0-9A-Za-z]")
    shielded = pa.array(map(_shielded, texts.filter(risky).to_pylist()), _TEXT)
    return pc.replace_with_mask(texts, risky, shielded)


def _array(column: pd.Series) -> pa.Array:
    return pa.chunked_array(pa.array(column.fillna("")), _TEXT).combine_chunks()


def _digits(values: np.ndarray) -> pa.Array:
    """As Python writes them. Arrow is several times quicker, and agrees on ordinary fractions."""
    size = np.abs(values)
    others = ~((size >= 1e-4) & (size < 1e9) & (size != np.floor(size)))
    texts = [repr(value) if value == value else "" for value in values[others].tolist()]
    return pc.replace_with_mask(pa.array(values).cast(_TEXT), others, pa.array(texts, _TEXT))


def _joined(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    given = (pa.scalar(one, _TEXT) if isinstance(one, str) else one for one in (*parts, separator))
    return pc.binary_join_element_wise(*given)


def _fields(column: pd.Series, is_alone: bool) -> pa.Array:
    """An empty field is quoted too if it `is_alone`, since a blank line would be no row."""
    texts = _texts(column)
    if column.dtype.kind in "iuf" and not is_alone:
        return texts
    needs = pc.match_substring_regex(texts, '[",\r\n]|^$' if is_alone else '[",\r\n]')
    quoted = _joined('"', pc.replace_substring(texts.filter(needs), '"', '""'), '"')
    return pc.replace_with_mask(texts, needs, quoted)


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which a label such as =SUM(A1) follows an apostrophe, which `read_table` removes.

    It is what pandas would write, which takes several times as long over the rows.
    """
    header = table.iloc[:0].rename(columns=_shielded).to_csv(index=False, lineterminator="\r\n")
    if table.empty:
        return header
    fields = (_fields(column, table.shape[1] == 1) for _, column in table.items())
    return "\r\n".join([header[:-2], *_joined(*fields, separator=",").to_pylist(), ""])


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write `csv_text`. Excel shows letters beyond ASCII only after a byte-order mark."""
    text = csv_text(table)
    write_atomically(Path(path), text.encode("ascii" if text.isascii() else "utf-8-sig"))
