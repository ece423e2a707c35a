"""A variable cut into the bands of a bedside score, at numbers that are easy to remember."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import floor

import numpy as np
import pandas as pd

from bayesel.data.codebook import Codebook
from bayesel.data.columns import as_numbers
from bayesel.design.level_order import reading_order
from bayesel.fitting.contrasts import written
from bayesel.fitting.distributions import round_step, to_step
from bayesel.fitting.variables import Value, Variable
from bayesel.runtime import Array

# A cut is the roundest number between one of these centiles and the next but one.
FINE = (0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995)
COARSE = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
MOST_HALVINGS = 2
LEAST_SHARE_HALVED = 0.05
UNKNOWN = "not known"


@dataclass(frozen=True)
class Bands:
    """A factor's levels, or a number's stretches that each begin at a cut. A gap comes last."""

    variable: Variable
    cuts: tuple[float, ...] = ()

    @classmethod
    def of(cls, variable: Variable, is_alone: bool) -> "Bands":
        """Where its points depend on another number, fewer bands keep their table short."""
        if variable.factor:
            return cls(variable)
        if variable.choices:
            return cls(variable, (float(variable.choices[1]),))
        if _has_fractional_steps(variable):
            return cls(variable, variable.steps[1:])
        centiles = _centiles(variable, np.array(FINE if is_alone else COARSE)).tolist()
        cuts = {
            _roundest(*pair)
            for pair in zip(centiles, centiles[2:], strict=False)
            if pair[0] < pair[1]
        }
        cuts |= {cut for cut in _thresholds(variable) if centiles[0] < cut <= centiles[-1]}
        return cls(variable, tuple(sorted(_refined(variable, cuts) if is_alone else cuts)))

    def __len__(self) -> int:
        factor = self.variable.factor
        return len(factor.levels) + 1 if factor else len(self.cuts) + 2

    def sample(self, size: int) -> tuple[pd.Series, Array]:
        """Values that stand for the training rows, and their shares. Every band has one."""
        variable, distribution = self.variable, self.variable.distribution
        assert distribution is not None
        values: list[Value]
        if variable.factor:
            values = list(variable.choices)
            shares = np.array([distribution.levels[level] for level in variable.factor.levels])
        elif variable.choices:
            values, high = (
                list(variable.choices),
                np.mean(np.array(variable.quantiles) >= self.cuts),
            )
            shares = np.array([1 - high, high])
        else:
            even = _centiles(variable, (np.arange(size) + 0.5) / size)
            values = [*even.tolist(), *self.cuts, *_centiles(variable, np.zeros(1)).tolist()]
            shares = (np.arange(len(values)) < size) / size
        shares = np.append(shares * (1 - distribution.missing), distribution.missing) + 1e-12
        return variable.column([*values, np.nan]), shares / shares.sum()

    def of_rows(self, column: pd.Series) -> Array:
        """Each row's band."""
        if factor := self.variable.factor:
            return factor.codes({factor.name: column}) % len(self)
        values = as_numbers(column)
        return np.where(
            np.isnan(values), len(self) - 1, np.searchsorted(self.cuts, values, "right")
        )

    def merged(self, points: Array) -> tuple["Bands", Array]:
        """Without the cuts that change nothing in bands x others `points`, and the bands kept."""
        if self.variable.choices:
            return self, np.arange(len(self))
        changes = np.flatnonzero(np.diff(points[:-1], axis=0).any(axis=1))
        cuts = tuple(self.cuts[at] for at in changes)
        return replace(self, cuts=cuts), np.array([0, *(changes + 1), len(self) - 1])

    def listed(self, book: Codebook) -> list[tuple[int, str]]:
        """The position and the name of each band that a patient can be in, in reading order."""
        names, factor = self._names(book), self.variable.factor
        if factor is None:
            return list(enumerate(names))
        places = list(map(factor.levels.index, reading_order(factor)))
        if factor.fills and not factor.required:
            places.append(len(self) - 1)
        return [(at, names[at]) for at in places]

    def _names(self, book: Codebook) -> list[str]:
        variable = self.variable
        if variable.choices:
            return [*(book.level(variable.name, written(one)) for one in variable.choices), UNKNOWN]
        if not self.cuts:
            return ["any", UNKNOWN]
        first, last = written(self.cuts[0]), f"{written(self.cuts[-1])} or more"
        if variable.limits and variable.limits.kind == "whole":
            ends = [(written(low), written(high - 1)) for low, high in pairwise(self.cuts)]
            inner = [low if low == high else f"{low} to {high}" for low, high in ends]
            is_none = self.cuts[0] == 1 and variable.limits.low == 0
            return ["0" if is_none else f"under {first}", *inner, last, UNKNOWN]
        inner = [f"{written(low)} to under {written(high)}" for low, high in pairwise(self.cuts)]
        return [f"under {first}", *inner, last, UNKNOWN]


def _has_fractional_steps(variable: Variable) -> bool:
    """No patient lies between such steps, and rounding to whole numbers would not find them."""
    return bool(variable.steps and variable.limits and variable.limits.kind == "number")


def _centiles(variable: Variable, shares: Array) -> Array:
    """Between the stored quantiles. The range's ends are extremes, so they count for little."""
    limits, groups = variable.limits, len(variable.quantiles) + 1
    if limits is None or _has_fractional_steps(variable):  # a constant has no limits
        return np.array(variable.at(*shares))
    shares = shares.clip(0.7 / groups, 1 - 0.7 / groups)
    known = np.clip([limits.low, *variable.quantiles, limits.high], limits.low, limits.high)
    found = np.interp(shares, np.linspace(0, 1, groups + 1), known)
    return found if limits.kind == "number" else found.round()


def _refined(variable: Variable, cuts: set[float]) -> set[float]:
    """Very round cuts, such as -1, 0 and 1, leave bands that are wide and full. Halve those."""
    values = _centiles(variable, np.arange(0.5, 100) / 100)
    is_whole = variable.limits is not None and variable.limits.kind == "whole"
    widest = max((values[75] - values[25]) / 2, float(is_whole))
    for _ in range(MOST_HALVINGS):
        for low, high in pairwise(sorted(cuts)):
            is_full = np.mean((low <= values) & (values < high)) > LEAST_SHARE_HALVED
            if is_full and (width := high - low) > widest:
                cuts = cuts | {_roundest(low + width / 4, high - width / 4)}
    return cuts


def _roundest(low: float, high: float) -> float:
    """Above `low` and up to `high`: the multiple of the largest round step, nearest the middle."""
    step = round_step(10 * max(abs(low), abs(high)), (1,))
    while (most := floor(high / step + 1e-9)) < (least := floor(low / step + 1e-9) + 1):
        step = round_step(0.9 * step)
    return to_step(np.clip(round((low + high) / 2 / step), least, most) * step, step)


def _thresholds(variable: Variable) -> Iterator[float]:
    """Where a formula's own comparison, such as I(age >= 65), makes a step."""
    is_whole = variable.limits is not None and variable.limits.kind == "whole"
    for part in variable.parts:
        match getattr(part, "expression", None):
            case ("<" | ">=", str(), float(cut)):
                yield float(np.ceil(cut)) if is_whole else cut
            case ("<=" | ">", str(), float(cut)):
                yield floor(cut) + 1.0 if is_whole else cut
