"""What a numeric input was in training, and what becomes of a value far from that."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, floor, inf, log10

import numpy as np
import pandas as pd

from bayesel.data.columns import as_numbers
from bayesel.design import fences
from bayesel.design.expressions import Columns
from bayesel.errors import Message, counted
from bayesel.runtime import Array

NINES = (9.0, 99.0, 999.0, 9999.0, 99999.0, 999999.0)
TWO_WAY = {(0, 1), (1, 2), (-1, 1)}
CODE_RATIO = 1.5  # how far nines must stand beyond the other values to be a code
STEPS = 15  # a range is rounded outward, by less than this fraction of itself
MOST_ROWS_NAMED = 5


@dataclass(frozen=True)
class Limits:
    """`low` and `high` bound the sound training values. They are rounded, and so no patient's own.

    A value below `floor`, above `ceiling` or among `codes` is wild. `codes` are the nines, such as
    999 or -99, that can only stand for "unknown". `kind` is "binary", "whole" or "number".
    With `mixed_units`, training had a block of wild values, whose size says nothing.
    """

    name: str
    kind: str
    low: float
    high: float
    floor: float
    ceiling: float
    codes: tuple[float, ...]
    mixed_units: bool = False

    @classmethod
    def learn(cls, name: str, values: Array, fenced: bool = True) -> "Limits | None":
        """None for a column that does not vary."""
        seen = np.sort(values)
        seen = seen[: seen.searchsorted(np.nan)]
        if not len(seen) or seen[0] == seen[-1]:
            return None
        fenced = fenced and len(seen) >= fences.LEAST_ROWS
        if fenced:
            seen = _without_codes(seen)
            bottom, top = fences.without_blocks(seen)
            seen = fences.sound_part(seen[(bottom < seen) & (seen < top)])
        low, high = rounded_range(float(seen[0]), float(seen[-1]))
        kind = "binary" if _is_binary(seen) else "whole" if fences.is_whole(seen) else "number"
        if not fenced:
            return cls(name, kind, low, high, -inf, inf, ())
        if kind == "binary":
            return cls(name, kind, low, high, low, high, _codes(seen))
        least, most = fences.for_new_rows(seen)
        least, most = max(least, bottom), min(most, top)
        least, most = min(_two_digits_down(least), low), max(-_two_digits_down(-most), high)
        return cls(name, kind, low, high, least, most, _codes(seen), bottom > 0 or top < inf)

    @property
    def _is_two_way(self) -> bool:
        return self.kind == "binary" and self.floor == self.low

    def is_code(self, values: Array) -> Array:
        return _among(values, self.codes)

    def is_outside(self, values: Array) -> Array:
        """Whether each value is unlike those of training, be it wild or not."""
        outside = (values < self.low) | (values > self.high)
        if self.kind == "binary":
            outside |= (values > self.low) & (values < self.high)
        return outside

    def is_wild(self, values: Array) -> Array:
        wild = self.is_outside(values)
        if wild.any() and not self._is_two_way:
            beyond = values[wild]
            wild[wild] = (beyond < self.floor) | (beyond > self.ceiling) | self.is_code(beyond)
        return wild

    def held(self, values: Array, wild: Array) -> Array:
        """With wild values at the nearer end of the range. A code says nothing, and is a gap."""
        ends = np.where(values > (self.low + self.high) / 2, self.high, self.low)
        return np.where(
            wild, np.where(self.is_code(values) | self.mixed_units, np.nan, ends), values
        )

    def describe(self) -> str:
        return f"{self.low:g} {'or' if self.kind == 'binary' else 'to'} {self.high:g}"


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


def _is_binary(values: Array) -> bool:
    low, high = values[0], values[-1]
    return (low, high) in TWO_WAY and values[values.searchsorted(low, "right")] == high


def _codes(values: Array) -> tuple[float, ...]:
    """The nines that lie well beyond these sorted values."""
    low, high = float(values[0]), float(values[-1])
    above = [nines for nines in NINES[1:] if nines > CODE_RATIO * high]
    # A 9 is a fair count, unless the column is a short scale whose top step is in common use.
    is_short = low >= 0 and high <= 4 and values[-fences.LEAST_ROWS :][0] == high
    is_scale = is_short and np.array_equal(np.unique(values), np.arange(low, high + 1))
    if is_scale or _is_binary(values):
        above.insert(0, NINES[0])
    below = [-nines for nines in (NINES if low >= 0 else NINES[1:]) if -nines < CODE_RATIO * low]
    return (*below[::-1], *above)


def _without_codes(values: Array) -> Array:
    """A code may fill any share of the rows, which no rule for slips could allow."""
    rest = values
    is_in_tail = values[-2] < values[-1] < 2 * values[-2]  # a lone 99 after 63 may well be real
    while len(rest) and rest[-1] in NINES and not is_in_tail:
        rest = rest[: rest.searchsorted(rest[-1])]
    while len(rest) and -rest[0] in NINES:
        rest = rest[rest.searchsorted(rest[0], "right") :]
    if len(rest) in range(fences.LEAST_ROWS, len(values)) and rest[0] < rest[-1]:
        real = values[~_among(values, _codes(rest))]
        return real[~_among(real, _codes(real))]
    return values


def _among(values: Array, codes: tuple[float, ...]) -> Array:
    return (np.array(codes)[:, None] == values).any(axis=0)


@lru_cache(maxsize=4096)  # folds and resamples mostly have the same extremes
def rounded_range(low: float, high: float) -> tuple[float, float]:
    """Rounded outward, without turning positive into zero."""
    if low == high:
        return low, high
    step = _step(high - low, STEPS)
    return _down(low, min(step, _step(low, 1)) if low > 0 else step), 0 - _down(-high, step)


def _two_digits_down(value: float) -> float:
    return _down(value, _step(abs(value), 20))


def _step(length: float, count: int) -> float:
    """The largest of 1, 2 and 5 times a power of ten that goes `count` times into the length."""
    most = length / count or 1
    power = 10.0 ** floor(log10(most))
    return power * (5 if 5 * power <= most else 2 if 2 * power <= most else 1)


def _down(value: float, step: float) -> float:
    digits = ceil(-log10(step))
    nearest = round(round(value / step) * step, digits)
    return min(value, nearest if nearest <= value else round(nearest - step, digits))
