"""Numbers that were stored in fewer than eight bytes, as they were typed."""

import numpy as np
import pandas as pd
import pyarrow as pa


def widened(values: np.ndarray) -> np.ndarray:
    """Four-byte floats as the decimals that were typed: 5.7, and not 5.69999981."""
    typed = pa.array(values).cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.floor(values) == values, values, typed)


def is_narrow(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and getattr(column.dtype, "itemsize", 8) == 4


def restored(values: np.ndarray, width: int) -> np.ndarray:
    """The shortest decimals that SAS would have cut to these values, to fit `width` bytes."""
    found, room = values, np.abs(values) * 2.0 ** (12 - 8 * width)
    for decimals in range(12, -1, -1):
        rounded = values.round(decimals)
        lost = np.abs(rounded) - np.abs(values)
        found = np.where((lost >= 0) & (lost <= room), rounded, found)
    return found
