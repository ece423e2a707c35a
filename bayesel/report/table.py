"""A table for readers, whatever it is rendered as."""

import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesel.report.wording import heading, number

INDENT = "\N{EM SPACE}"
"""Begins the name of a row that belongs to the one above it."""
MOST_ROWS = 200
_FIGURE = re.compile(r"[-<>+]?[\d∞][^\s(]{0,15}(?:\s\((?:spread )?[-\d][^()]{0,40}\))?")


@dataclass(frozen=True)
class Table:
    """`shown` has the headings and cells to print, and `data` the same at full precision.

    The first `keys` columns name a row. With `wraps`, the last holds sentences or lists. An
    `exact` table is to be computed from, so it keeps the columns' own names and all its rows.
    """

    title: str
    shown: pd.DataFrame
    data: pd.DataFrame | None = None
    note: str = ""
    keys: int = 1
    wraps: bool = False
    exact: bool = False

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


def is_figure(cell: object) -> bool:
    """Whether a cell is a number, perhaps with its limits, which reads best on one line."""
    return bool(_FIGURE.fullmatch(str(cell)))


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
