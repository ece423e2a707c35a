"""A table for readers, whatever it is rendered as."""

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from bayesel.report.wording import capital, heading, number

INDENT = "\N{EM SPACE}"
"""Begins the name of a row that belongs to the one above it."""
MOST_ROWS = 200
FOOTNOTES = "*†‡§¶"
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

    def for_print(self) -> "Table":
        """With a name only on the first of its rows, and a last column of notes as footnotes."""
        if self.exact or self.shown.empty:
            return self
        shown, note = self.shown.copy(), self.note
        if self.keys > 1:
            names = shown.iloc[:, 0]
            shown.isetitem(0, names.mask(names == names.shift(), ""))
        texts = [text for text in shown.iloc[:, -1].unique() if text]
        if shown.columns[-1] == "Note" and self.wraps and len(texts) <= len(FOOTNOTES):
            marks = dict(zip(texts, FOOTNOTES, strict=False))
            shown.isetitem(shown.shape[1] - 1, shown.iloc[:, -1].replace(marks))
            note = " ".join([note, *(f"{m} {capital(t).rstrip('.')}." for t, m in marks.items())])
        return replace(
            self, shown=shown, note=note, data=self.shown if self.data is None else self.data
        )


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
