"""A table's wild values: finding them, holding them, and telling the user."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from bayesel.data.columns import as_numbers
from bayesel.design.expressions import Columns
from bayesel.design.limits import Limits
from bayesel.errors import Message, counted
from bayesel.runtime import Array

MOST_ROWS_NAMED = 5


def learn_limits(numbers: Columns, trusted: Collection[str]) -> tuple[Limits, ...]:
    found = (Limits.learn(n, as_numbers(column), n not in trusted) for n, column in numbers.items())
    return tuple(filter(None, found))


def hold(every: Collection[Limits], table: Columns) -> tuple[Columns, dict[str, Array]]:
    """The table with its wild values held, and which they were in each column that had any."""
    held, found = dict(table), {}
    for limits in every:
        column = table[limits.name]
        values = as_numbers(column)
        if (wild := limits.is_wild(values)).any():
            held[limits.name] = pd.Series(limits.held(values, wild), column.index, name=column.name)
            found[limits.name] = wild
    return held, found


def wild_notes(limits: Limits, wild: pd.Series) -> Iterator[Message]:
    """They are stored with the model, so they leave out the patients' values."""
    is_code = limits.is_code(as_numbers(wild))
    where = f"Column {limits.name!r}, whose other values are {limits.describe()}, has"
    if is_code.any():
        codes = " and ".join(f"{code:g}" for code in np.unique(wild[is_code]))
        rows = _rows(wild.index[is_code])
        yield f"{where} {codes} in " + rows + ". That is read as a missing code."
    if not is_code.all():
        fate = "read as missing" if limits.mixed_units else "held at the nearer end of that range"
        advice = f", which is {fate}. Correct it, or if it is real, name the column in trust."
        yield f"{where} a value far beyond them in " + _rows(wild.index[~is_code]) + advice


def _rows(labels: pd.Index) -> Message:
    names = list(map(str, labels.unique()))
    more = f" and {len(names) - MOST_ROWS_NAMED} more" if len(names) > MOST_ROWS_NAMED else ""
    text = f"{'rows' if len(names) > 1 else 'row'} {', '.join(names[:MOST_ROWS_NAMED])}{more}"
    return Message(text, anonymous=counted(len(names), "row"))
