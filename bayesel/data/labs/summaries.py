"""One value per patient from a test's readings, and markers derived from two tests."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesel.data.labels import find_name, match_name
from bayesel.data.labs.ranges import NormalRange
from bayesel.data.labs.records import Readings
from bayesel.errors import DataError

RULES = ("first", "last", "worst", "best", "mean", "highest", "lowest")
_OPERATIONS = {"/": np.divide, "*": np.multiply, "+": np.add, "-": np.subtract}


def summarise(test: str, readings: Readings, rule: str, normal: NormalRange | None) -> Readings:
    """A reading for each patient who has any. Ties go to the earlier row."""
    if readings.levels is not None and rule not in ("first", "last"):
        raise DataError(f"reading: {test!r} has text results, so it needs '{test}=first' or last.")
    keys: tuple[np.ndarray, ...] = (readings.times,)
    if rule in ("worst", "best"):
        if normal is None:
            raise DataError(
                f"reading: the {rule} of {test!r} needs its reference range. Add it to ranges, or "
                f"say '{test}=highest' or '{test}=lowest'."
            )
        readings = readings.take(~np.isnan(normal.bounds[readings.patients, 0]))
        where, sign = (readings.patients, readings.nudged), -1 if rule == "worst" else 1
        keys = (readings.times, sign * normal.excess(*where), sign * normal.grade(*where))
    elif rule in ("highest", "lowest"):
        keys += (-readings.nudged if rule == "highest" else readings.nudged,)
    elif rule == "last":
        keys = (-readings.times,)
    ranked = readings.take(np.lexsort((*keys, readings.patients)))
    starts = np.flatnonzero(np.diff(ranked.patients, prepend=-1))
    chosen = ranked.take(starts)
    if rule != "mean" or not len(starts):
        return chosen
    counts = np.diff(starts, append=len(ranked.values))
    # Summing differences from the first keeps the mean of equal readings exact.
    shift = np.add.reduceat(ranked.values - np.repeat(chosen.values, counts), starts) / counts
    sides = np.sign(np.add.reduceat(ranked.sides.astype(int), starts))
    return Readings(chosen.patients, chosen.times, chosen.values + shift, sides)


@dataclass(frozen=True)
class Derived:
    left: str
    operation: str
    right: str

    @classmethod
    def parse(cls, text: str, tests: Collection[str]) -> "Derived":
        """Names hold slashes and hyphens too, so each way to split the text is tried."""
        splits = [
            (text[: at.start()], at[0], text[at.end() :]) for at in re.finditer("[-+*/]", text)
        ]
        if not splits:
            raise DataError(f"derive: {text!r} should join two tests with /, *, + or -.")
        left, operation, right = max(
            splits, key=lambda split: sum(bool(match_name(side, tests)) for side in split[::2])
        )
        first, second = (find_name(side.strip(), tests, "derive") for side in (left, right))
        return cls(first, operation, second)

    def of(self, left: Readings, right: Readings) -> Readings:
        """A value whenever either test is read, from the latest reading of each."""
        if left.levels is not None or right.levels is not None:
            raise DataError(f"derive: {self.left!r} and {self.right!r} must both be numbers.")
        sides = [
            pd.Series(side.values, [side.patients, side.times]).groupby(level=[0, 1]).first()
            for side in (left, right)
        ]
        both = pd.concat(sides, axis=1).sort_index().groupby(level=0).ffill().dropna()
        with np.errstate(all="ignore"):
            values = _OPERATIONS[self.operation](*both.to_numpy().T)
        patients, times = (both.index.get_level_values(level).to_numpy() for level in (0, 1))
        return Readings(patients.astype(int), times, values, np.zeros(len(both), np.int8))
