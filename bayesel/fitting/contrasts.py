"""Choosing the two values of a variable between which its effect is stated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import isfinite, prod
from numbers import Real

import numpy as np

from bayesel.data.codebook import Codebook
from bayesel.design.terms import Term
from bayesel.errors import DataError
from bayesel.fitting.distributions import round_step
from bayesel.fitting.variables import Value, Variable, encoded
from bayesel.runtime import Array

Wanted = float | str | Sequence[Value]
MOST_CONDITIONS = 12
GRID = 61
# Of a rise from the 5th to the 95th centile. For a line in a normal variable it is 0.41.
LEAST_SHARE_BETWEEN_QUARTILES = 0.25
ANY_SIZE = np.geomspace(1e-3, 1e6, 10)  # to try a shape on, where the range is not known


@dataclass(frozen=True)
class Contrast:
    """`value` is set `against` another. `text` says so, unless it is for a point of a curve.

    A step that `is_average` stands for the same step anywhere in the variable's range.
    """

    value: Value
    against: Value
    text: str = ""
    is_average: bool = False


def written(value: Value) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"


@dataclass(frozen=True)
class Contrasts:
    """The contrasts of one variable, which enters by these `terms`."""

    variable: Variable
    terms: Sequence[Term]
    variables: Mapping[str, Variable]
    book: Codebook

    @property
    def companions(self) -> list[Variable]:
        """The variables on which its effect depends."""
        names = dict.fromkeys(name for term in self.terms for name in term.sources)
        return [self.variables[name] for name in names if name != self.variable.name]

    def conditions(self) -> list[dict[str, Value]]:
        """Each level or quartile of the companions, crossed unless that makes too many."""
        companions = self.companions
        values = {
            one.name: one.choices or tuple(dict.fromkeys(one.at(0.25, 0.5, 0.75))) or (one.median,)
            for one in companions
        }
        if prod(map(len, values.values())) <= MOST_CONDITIONS:
            return [dict(zip(values, one, strict=True)) for one in product(*values.values())]
        typical = {one.name: one.typical for one in companions}
        others = [{name: v} for name, own in values.items() for v in own if v != typical[name]]
        return [typical | other for other in [{}, *others]]

    def chosen(self) -> list[Contrast]:
        """Those that describe the variable's shape. There are none if too little is known of it."""
        variable = self.variable
        if variable.choices:
            return [self._between(one, variable.choices[0]) for one in variable.choices[1:]]
        known = self.grid
        if self.is_line:
            return [self._per(self._round_units())]
        if self.is_logarithm:
            return [self._doubling()]
        if not known.size:
            return []
        if self._quartiles_suffice(known):
            return [self._quartiles()]
        return self._against_median(known)

    def asked(self, wanted: Wanted) -> list[Contrast]:
        """The contrast that a user names."""
        variable, subject = self.variable, f"contrasts: {self.variable.name!r}"
        if isinstance(wanted, list | tuple) and len(wanted) == 2:
            against, value = (variable.checked(one, subject) for one in wanted)
            return [self._between(value, against)]
        is_step = isinstance(wanted, Real) and isfinite(wanted) and wanted != 0
        if variable.choices or not (is_step or wanted in ("doubling", "quartiles")):
            ways = "" if variable.choices else 'a number of units, "doubling", "quartiles" or '
            raise DataError(f"{subject} needs {ways}two values, from and to, not {wanted!r}.")
        if wanted == "quartiles":
            if len(set(variable.at(0.25, 0.75))) < 2:
                raise DataError(f"{subject} has no two quartiles in this model. Give two values.")
            return [self._quartiles()]
        # An effect that depends on where it starts says where it does: at the median.
        median = variable.median
        if isinstance(wanted, Real):
            if self.is_line:
                return [self._per(float(wanted))]
            value = median + float(wanted)
        else:
            if self.is_logarithm:
                return [self._doubling()]
            value = 2 * median if median > 0 else np.nan
        if np.isnan(value):
            raise DataError(f"{subject} has no median to start that from. Give two values.")
        return [self._between(value, median)]

    def along_curve(self) -> list[Contrast]:
        """Each level against the reference, or a grid of numbers against the median."""
        variable = self.variable
        return [Contrast(one, variable.typical) for one in variable.choices or self.grid.tolist()]

    @cached_property
    def grid(self) -> Array:
        """Values across a number's span, closest where the patients are. Empty if it has none."""
        span, variable = self.variable.span, self.variable
        if span is None or variable.choices or np.isnan(variable.median):
            return np.empty(0)
        inner = variable.at(*np.arange(1, 20) / 20)
        values = np.unique([*np.linspace(*span, GRID), *inner, variable.median])
        if self._columns(values) is not None:
            return values
        # Rounding the range outward can leave a transform's domain.
        return np.array([one for one in values if self._columns(np.array([one])) is not None])

    @cached_property
    def is_line(self) -> bool:
        values = self.grid if self.grid.size else np.concatenate([-ANY_SIZE[::-1], ANY_SIZE])
        return not self.variable.choices and self._is_straight(values, values)

    @property
    def is_logarithm(self) -> bool:
        values = self.grid if self.grid.size else ANY_SIZE
        return values[0] > 0 and self._is_straight(values, np.log(values))

    def _columns(self, values: Array) -> Array | None:
        """Those of its own columns that vary over these values, or None if one is not defined."""
        name, parts = self.variable.name, self.variable.parts
        is_alone = all(part.sources == (name,) for part in parts)
        conditions = [{}] if is_alone else self.conditions()
        try:
            found = np.hstack(
                [encoded(parts, self.variables, {**one, name: values}) for one in conditions]
            )
        except DataError:
            return None
        return found[:, np.ptp(found, axis=0) > 0]

    def _is_straight(self, values: Array, scale: Array) -> bool:
        columns = self._columns(values)
        if columns is None or not columns.size:
            return False
        rises, run = columns - columns[0], (scale - scale[0]) / (scale[-1] - scale[0])
        return bool((np.abs(rises - np.outer(run, rises[-1])) <= 1e-9 * np.abs(rises[-1])).all())

    def _quartiles_suffice(self, grid: Array) -> bool:
        """Whether it is one fixed curve that never turns, and does not rise in a tail alone."""
        columns, points = self._columns(grid), self.variable.at(0.05, 0.25, 0.75, 0.95)
        if columns is None or columns.shape[1] != 1 or not points:
            return False
        steps, heights = np.diff(columns[:, 0]), np.interp(points, grid, columns[:, 0])
        inner, outer = abs(heights[2] - heights[1]), abs(heights[3] - heights[0])
        return steps.min() * steps.max() >= 0 and inner > LEAST_SHARE_BETWEEN_QUARTILES * outer

    def _against_median(self, grid: Array) -> list[Contrast]:
        """Both tails and both quartiles, so that a U cannot hide between two equal ends."""
        variable, ends = self.variable, [float(grid[0]), float(grid[-1])]
        points = variable.at(0.05, 0.25, 0.75, 0.95)
        if len(set(points)) < 3:
            points += ends
        for values in (points, ends):
            pairs = [np.array([one, variable.median]) for one in sorted(set(values))]
            found = [(pair, self._columns(pair)) for pair in pairs]
            if differing := [pair for pair, own in found if own is not None and own.size]:
                return [self._between(*pair.tolist()) for pair in differing]
        return []

    def _round_units(self) -> float:
        """At most the distance between the quartiles, or without them half the median."""
        variable = self.variable
        if variable.span is None:
            size = abs(variable.median)
            return round_step(size / 2, (1,)) if size >= 2 else 1.0
        spread = np.ptp(variable.at(0.25, 0.75) or [0]) or np.ptp(variable.span) / 4
        step = round_step(float(spread), (5, 1))
        if variable.steps:
            step = max(step, round_step(float(np.diff(variable.steps).min())))
        return max(step, 1.0) if variable.limits and variable.limits.kind == "whole" else step

    def _per(self, step: float) -> Contrast:
        start = float(np.nan_to_num(self.variable.median))
        text = f"per {written(step)} {self.book.unit(self.variable.name) or 'units'}"
        text = "per unit" if text == "per 1 units" else text
        return Contrast(start + step, start, text, is_average=True)

    def _doubling(self) -> Contrast:
        start = self.variable.median if self.variable.median > 0 else 1.0
        return Contrast(2 * start, start, "per doubling", is_average=True)

    def _quartiles(self) -> Contrast:
        lower, upper = self.variable.at(0.25, 0.75)
        return self._between(upper, lower, "(quartiles)")

    def _between(self, value: Value, against: Value, remark: str = "") -> Contrast:
        name = self.variable.name
        unit = "" if self.variable.choices else self.book.unit(name)
        first, second = (self.book.level(name, written(one)) for one in (value, against))
        words = f"{first} vs {second}", unit, remark
        return Contrast(value, against, " ".join(filter(None, words)))
