"""A table for readers, whatever it is rendered as."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesel.report.wording import heading, number


@dataclass(frozen=True)
class Table:
    """`shown` has the headings and cells to print, and `data` the same at full precision.

    The first `keys` columns name a row. With `wraps`, the last holds sentences or lists.
    """

    title: str
    shown: pd.DataFrame
    data: pd.DataFrame | None = None
    note: str = ""
    keys: int = 1
    wraps: bool = False

    @classmethod
    def of(
        cls,
        title: str,
        data: pd.DataFrame,
        note: str = "",
        verbatim: Container[str] = (),
        **layout: Any,
    ) -> "Table":
        """Empty columns are not shown. Names in `verbatim` are a user's, and stay as they are."""
        shown = cells(data)
        shown = shown.loc[:, (shown != "").any()]
        shown = shown.rename(columns=lambda name: name if name in verbatim else heading(name))
        return cls(title, shown, data, note, **layout)


def cells(data: pd.DataFrame) -> pd.DataFrame:
    """Every value as text."""
    columns = [_column(str(name), values.astype(object)) for name, values in data.items()]
    return pd.concat(columns, axis=1)


def _column(name: str, values: pd.Series) -> pd.Series:
    is_whole = all(value.is_integer() for value in values.dropna() if isinstance(value, float))

    def cell(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else ""
        if not isinstance(value, int | float):
            return str(value)
        if name.endswith("p_value"):
            return "<0.001" if value < 0.001 else number(value)
        if name.startswith("elpd"):
            return f"{value:z.1f}"
        if is_whole:
            return f"{int(value):,}"
        return f"{value:.2g}" if 0 < abs(value) < 0.01 else number(value)

    return values.map(cell, na_action="ignore").astype(object).fillna("")
