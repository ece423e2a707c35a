"""Tables of any library, and arrays, as pandas has them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.cells import FoundLevels
from bayesel.errors import DataError, listed


def as_pandas(data: Any) -> Any:
    """A Polars or Arrow table or column as a DataFrame or Series. Anything else stays as it is."""
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list | tuple | str | None):
        return data
    import narwhals as nw
    import pyarrow as pa

    if isinstance(data, pa.RecordBatch):
        data = pa.table(data)
    elif isinstance(data, pa.Array):
        data = pa.chunked_array([data])
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series):
        return _order_unchosen(frame.to_pandas().rename(frame.name or None))
    if not isinstance(frame, nw.DataFrame):
        return data
    table = frame.to_pandas()
    for at in np.flatnonzero(table.dtypes == "category"):
        table.isetitem(at, _order_unchosen(table.iloc[:, at]))
    return table


def _order_unchosen(column: pd.Series) -> pd.Series:
    """Unordered categories come in the order of the rows there, which nobody chose."""
    if column.dtype != "category" or column.cat.ordered:
        return column
    found = pd.Categorical.from_codes(column.cat.codes, dtype=FoundLevels(column.cat.categories))
    return pd.Series(found, column.index, name=column.name)


def _is_sparse(data: object) -> bool:
    return hasattr(type(data), "toarray")


def has_names(data: Any) -> bool:
    """Whether the columns go by name. Those of an array or of nested lists go by position."""
    if _is_sparse(data):  # one kind is a Mapping
        return False
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], Mapping | pd.Series) | hasattr(data[0], "_fields")
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return isinstance(as_pandas(data), pd.DataFrame | pd.Series | Mapping)


def as_table(data: object) -> pd.DataFrame:
    """A DataFrame whose column names are distinct strings."""
    table = as_pandas(data)
    if not isinstance(table, pd.DataFrame):
        table = _named_table(table) if has_names(table) else _array_table(table)
    if not all(isinstance(name, str) for name in table.columns.tolist()):
        table = table.rename(columns=str)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()].unique()
        raise DataError(f"These column names occur more than once: {listed(repeated)}.")
    return table


def _named_table(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.Series):
        return data.to_frame()
    is_one_row = isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values()))
    try:
        return pd.DataFrame([data] if is_one_row else data)
    except ValueError as error:
        raise DataError(f"These columns make no table: {error}.") from None


def _array_table(data: Any) -> pd.DataFrame:
    """The messages hold the phrases that scikit-learn's users and checks look for."""
    if _is_sparse(data):
        raise DataError("A sparse matrix is not supported. Pass X.toarray(), or a DataFrame.")
    # As objects, the numbers in a list of rows stay numbers beside its text.
    array = np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data)
    if array.ndim == 0:
        raise DataError(
            f"A table is needed, not a {type(data).__name__}. Read a file with read_table."
        )
    if array.ndim != 2:
        raise DataError(
            f"A table needs rows and columns, but this has the shape {array.shape}. Reshape your "
            "data: array.reshape(-1, 1) is one column, and array.reshape(1, -1) is one patient."
        )
    for size, what in zip(array.shape, ("sample(s)", "feature(s)"), strict=True):
        if not size:
            raise DataError(
                f"The array has 0 {what} (shape={array.shape}) while a minimum of 1 is required."
            )
    table = pd.DataFrame(array).infer_objects()
    refuse_complex(table)
    return table


def refuse_complex(table: pd.DataFrame) -> None:
    if names := [name for name, dtype in table.dtypes.items() if dtype.kind == "c"]:
        raise DataError(f"Complex data not supported: see the columns {listed(names)}.")


def require_width(data: object, width: int, model: str) -> None:
    """Columns without names go by position, so there must be as many as in training."""
    if not has_names(data) and (found := as_table(data).shape[1]) != width:
        raise DataError(
            f"X has {found} features, but {model} is expecting {width} features as input. An "
            "array must have all the training columns in their order; a DataFrame goes by name."
        )
