"""The labels of an outcome's categories, and which of two is the event."""

import numpy as np
import pandas as pd

from bayesel.data.cells import Cells
from bayesel.data.columns import level_codes
from bayesel.data.findings import refuse_rows
from bayesel.data.labels import label_text, tidy, truth_key
from bayesel.errors import listed
from bayesel.runtime import Array

Label = str | int | float | bool

_EVENTS = {"1", "dead", "death", "positive", "case", "event"}  # each by its `truth_key`
_NON_EVENTS = {"0", "alive", "negative", "control", "censored"}


def plain(value: object) -> Label:
    """A label as a built-in value."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float | bool) else tidy(str(value))


def labels_of(column: pd.Series) -> list[Label]:
    """The distinct labels, one spelling of each, in their natural or declared order."""
    if pd.api.types.is_numeric_dtype(column):
        return [plain(value) for value in np.sort(column.dropna().unique())]
    cells = Cells(column)
    typed = dict(zip(cells.labels, map(plain, cells.values.tolist()), strict=True))
    levels = cells.factor().categories.tolist()
    return [level if isinstance(typed.get(level, level), str) else typed[level] for level in levels]


def label_codes(column: pd.Series, labels: tuple[Label, ...]) -> Array:
    """Each row's position among `labels`."""
    names = [label if isinstance(label, str) else label_text(label) for label in labels]
    codes = level_codes(column, names, truth_key)
    unknown = (codes < 0) | (codes == len(labels))
    refuse_rows(column, unknown, f"the outcome is not one of {listed(labels)}")
    return codes


def obvious_event(labels: list[Label]) -> Label | None:
    """The event among two labels, where no reader could take it the other way."""
    events = [label for label in labels if truth_key(label) in _EVENTS]
    others = [label for label in labels if truth_key(label) in _NON_EVENTS]
    return events[0] if len(events) == len(others) == 1 else None
