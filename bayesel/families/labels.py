"""The labels of an outcome's categories, and which of two is the event."""

import numpy as np
import pandas as pd

from bayesel.data.cells import refuse_rows
from bayesel.data.columns import as_factor
from bayesel.data.labels import label_key, label_text, truth_key
from bayesel.errors import listed
from bayesel.runtime import Array

Label = str | int | float | bool

_EVENTS = {
    "1",
    "true",
    "yes",
    "y",
    "dead",
    "died",
    "death",
    "deceased",
    "positive",
    "case",
    "event",
}

_NON_EVENTS = {"0", "false", "no", "n", "alive", "survived", "negative", "control", "censored"}


def plain(value: object) -> Label:
    """A label as a built-in value."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float | bool) else label_text(value)


def labels_of(column: pd.Series) -> list[Label]:
    """The distinct labels, one spelling of each, in their natural or declared order."""
    if pd.api.types.is_numeric_dtype(column):
        return [plain(value) for value in np.sort(column.dropna().unique())]
    first = {label_key(value): plain(value) for value in column.dropna().unique()[::-1]}
    return [first[key] for key in map(label_key, as_factor(column).cat.categories)]


def label_codes(column: pd.Series, labels: tuple[Label, ...]) -> Array:
    """Each row's position among `labels`."""
    factor = as_factor(column).array
    position = {truth_key(label): index for index, label in enumerate(labels)}
    known = [position.get(truth_key(level), -1) for level in factor.categories]
    codes = np.array([*known, -1])[factor.codes]
    refuse_rows(column, codes < 0, f"the outcome is not one of {listed(labels)}")
    return codes


def obvious_event(labels: list[Label]) -> Label | None:
    """The event among two labels, where no reader could take it the other way."""
    events = [label for label in labels if label_key(label) in _EVENTS]
    others = [label for label in labels if label_key(label) in _NON_EVENTS]
    return events[0] if len(events) == len(others) == 1 else None
