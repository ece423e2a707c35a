"""Dividing a study's rows by the columns in `by`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor, as_numbers, as_predictor, level_codes
from bayesel.data.conditions import Condition
from bayesel.data.conforming import respelled
from bayesel.data.labels import match_name
from bayesel.data.problems import Problems
from bayesel.errors import DataError
from bayesel.fitting.rows import per_row
from bayesel.runtime import Array

MISSING = "missing"
MOST_CODES = 6  # a number with more values than this is cut into thirds
MOST_LEVELS = 50
_CUTS = re.compile(r"(?P<column>.+?)(?P<cuts>(?::\s*-?[\d.]+\s*)+)")


@dataclass(frozen=True)
class Division:
    """One way to divide the rows: by a column's labels, at its `cuts`, or by a `condition`."""

    name: str
    column: str
    cuts: tuple[float, ...] = ()
    condition: Condition | None = None

    def labels(self, column: pd.Series) -> pd.Series:
        """A Categorical, with a gap where the column has one."""
        if self.condition:
            codes, names = self.condition.holds(column).fillna(-1).to_numpy(int), ["no", "yes"]
        elif self.cuts:
            values, edges = as_numbers(column), [f"{cut:.10g}" for cut in self.cuts]
            codes = np.where(np.isnan(values), -1, np.searchsorted(self.cuts, values, "right"))
            between = [f"{low} to <{high}" for low, high in pairwise(edges)]
            names = [f"<{edges[0]}", *between, f">={edges[-1]}"]
        else:
            return as_factor(column)
        return pd.Series(pd.Categorical.from_codes(codes, names), column.index, name=column.name)


def read_by(by: object, table: pd.DataFrame) -> dict[Division, pd.Series]:
    """Each division, with its column of the development rows."""
    problems, found = Problems(), {}
    for one in by if isinstance(by, list | tuple) else [] if by is None else [by]:
        with problems.noting():
            for division, column in _given(one, table):
                found[_with_cuts(division, column)] = column
    names = pd.Index([division.name for division in found])
    for name in names[names.duplicated()]:
        problems.add(f"by: {name!r} is given twice.")
    problems.refuse()
    return found


def _given(one: object, table: pd.DataFrame) -> Iterator[tuple[Division, pd.Series]]:
    if isinstance(one, str):
        division = _division(one, list(table.columns))
        yield division, table[division.column]
        return
    if isinstance(one, pd.Series) and one.name is not None:
        one = {one.name: one}
    if not isinstance(one, Mapping | pd.DataFrame):
        raise DataError("by: give columns of X, or a dict of names and a label for each row.")
    for name, values in one.items():
        column = per_row(values, table, f"by[{name!r}]").rename(str(name))
        if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
            column = column.astype(values.dtype)  # which keeps the order of its levels
        yield Division(str(name), str(name)), column


def columns_named(texts: Iterable[str], names: list[str]) -> list[str]:
    """Those of these columns that `by` reads. `read_by` refuses any other text."""
    found = []
    for text in texts:
        with suppress(DataError):
            found.append(_division(text, names).column)
    return found


def _division(text: str, names: list[str]) -> Division:
    """From "sex", "age>=65" or "age:50:70"."""
    cut = _CUTS.fullmatch(text)
    if cut and not match_name(text, names):
        column = Condition.parse(cut["column"], names, "by").column
        try:
            cuts = sorted({float(value) for value in cut["cuts"].split(":")[1:]})
        except ValueError:
            raise DataError(
                f"by: give numbers to cut at, as in 'age:50:70', not {text!r}."
            ) from None
        return Division(column, column, tuple(cuts))
    condition = Condition.parse(text, names, "by")
    return Division(str(condition), condition.column, (), condition if condition.relation else None)


def _with_cuts(division: Division, column: pd.Series) -> Division:
    """A measurement is cut near its tertiles, at numbers that a reader can repeat."""
    if division.cuts or division.condition:
        return division
    values = as_predictor(column, kept=True)
    if not isinstance(values, np.ndarray) or pd.Series(values).nunique() <= MOST_CODES:
        return division
    known = values[~np.isnan(values)]
    thirds = np.quantile(known, [1 / 3, 2 / 3])
    if thirds[0] == known.min():  # one value is very common, as 0 is of a count
        above = known[known > known.min()]
        thirds = np.array([above.min(), np.median(above)])
    gaps = np.diff([known.min(), *thirds, known.max()])
    digits = 1 - int(np.floor(np.log10(gaps[gaps > 0].min())))
    rounded = thirds.round(digits) if (known % 1).any() else np.ceil(thirds)
    return replace(division, cuts=tuple(np.unique(rounded).tolist()))


def column_in(division: Division, table: pd.DataFrame) -> pd.Series:
    """The same column of another cohort."""
    table = respelled(table, [division.column])
    if division.column not in table:
        raise DataError(f"It lacks {division.column!r}, which by names.")
    return table[division.column]


def coded(
    division: Division, columns: Mapping[str, pd.Series]
) -> tuple[list[str], dict[str, Array]]:
    """The levels of all the cohorts, and each cohort's rows as positions among them."""
    levels, codes = list[str](), {}
    for cohort, column in columns.items():
        labels = division.labels(column)
        own = labels.cat.remove_unused_categories().cat.categories.astype(str)
        is_new = level_codes(pd.Series(own), levels) == len(levels) if levels else slice(None)
        levels += own[is_new].tolist()
        codes[cohort] = level_codes(labels, levels)
    if any((own < 0).any() for own in codes.values()):
        levels += [] if MISSING in levels else [MISSING]
        codes = {name: np.where(own < 0, levels.index(MISSING), own) for name, own in codes.items()}
    if len(levels) < 2:
        raise DataError(f"by: {division.name!r} is the same in every row.")
    if len(levels) > MOST_LEVELS:
        raise DataError(
            f"by: {division.name!r} has {len(levels):,} levels, and the limit is {MOST_LEVELS}."
        )
    return levels, codes
