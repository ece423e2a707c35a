"""Terms: what a user measures, and what a selector keeps or drops whole."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor
from bayesel.data.labels import label_key
from bayesel.design.expressions import Columns, Expression, evaluate, numbers_of, sources_of
from bayesel.design.splines import evaluate_pieces
from bayesel.errors import DataError, listed
from bayesel.runtime import Array

MISSING = "missing"


def as_tuples(values: Array) -> tuple[Any, ...]:
    return tuple(values.tolist()) if values.ndim == 1 else tuple(map(as_tuples, values))


@dataclass(frozen=True)
class Term(ABC):
    """A term holds plain values only, so that it can be stored without code."""

    name: str

    @property
    def sources(self) -> tuple[str, ...]:
        """The table columns that it reads."""
        return (self.name,)

    @property
    def parents(self) -> tuple[str, ...]:
        """The terms that a model must hold before it may hold this one."""
        return ()

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    @property
    def crossed(self) -> int:
        """How many columns, from the first, enter an interaction: all but a missing indicator."""
        return len(self.columns)

    @abstractmethod
    def encode(self, table: Columns) -> Array:
        """Rows x columns, in the data's units."""


@dataclass(frozen=True)
class Number(Term):
    """A number or boolean. A gap takes the training median, and is flagged if training had any."""

    median: float
    varies: bool
    flags_missing: bool

    @staticmethod
    def describe(values: Array) -> tuple[float, bool, bool]:
        """`median`, `varies` and `flags_missing`, from the training values."""
        seen = np.sort(values[~np.isnan(values)])
        if not seen.size:
            return 0.0, False, False
        median = (seen[(seen.size - 1) // 2] + seen[seen.size // 2]) / 2
        return float(median), bool(seen[-1] > seen[0]), seen.size < values.size

    @property
    def columns(self) -> tuple[str, ...]:
        return self._value_names + (f"{self.name}[{MISSING}]",) * self.flags_missing

    @property
    def crossed(self) -> int:
        return len(self._value_names)

    @property
    def _value_names(self) -> tuple[str, ...]:
        return (self.name,) * self.varies

    def _values(self, table: Columns) -> Array:
        return numbers_of(table[self.name])

    def _expand(self, values: Array) -> Array:
        return values[:, None][:, : int(self.varies)]

    def encode(self, table: Columns) -> Array:
        values = self._values(table)
        gaps = np.isnan(values)
        expanded = self._expand(np.where(gaps, self.median, values))
        return np.column_stack([expanded, gaps]) if self.flags_missing else expanded


@dataclass(frozen=True)
class Transform(Number):
    """A number computed from columns. It has a gap where any of them has."""

    expression: Expression
    lower: tuple[str, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return sources_of(self.expression)

    @property
    def parents(self) -> tuple[str, ...]:
        return self.lower

    def _values(self, table: Columns) -> Array:
        return evaluate(self.expression, table, self.name)


@dataclass(frozen=True)
class Spline(Transform):
    """A curve in its expression. `pieces` is intervals x powers x columns: see `splines`."""

    knots: tuple[float, ...]
    pieces: tuple[tuple[tuple[float, ...], ...], ...]

    @property
    def _value_names(self) -> tuple[str, ...]:
        return tuple(f"{self.name}[{index + 1}]" for index in range(len(self.pieces[0][0])))

    def _expand(self, values: Array) -> Array:
        return evaluate_pieces(np.array(self.knots), np.array(self.pieces), values)


@dataclass(frozen=True)
class Factor(Term):
    """Indicators against `levels[0]`. Missing is a level.

    `absent` holds the levels that the study knows but these training rows lack. They are
    predicted as the reference level, so that a fold without a rare level can go on.
    """

    levels: tuple[str, ...]
    absent: tuple[str, ...] = ()

    @classmethod
    def learn(cls, column: pd.Series, known: Sequence[str] = ()) -> "Factor":
        factor = column.array
        names = factor.categories.tolist()
        gaps, *counts = np.bincount(factor.codes.astype(int) + 1, minlength=len(names) + 1)
        levels = [name for name, count in zip(names, counts, strict=True) if count]
        if levels and not factor.ordered:
            commonest = names[int(np.argmax(counts))]
            levels.sort(key=lambda level: level != commonest)
        if gaps and MISSING not in map(label_key, levels):
            levels.append(MISSING)
        seen = set(map(label_key, levels))
        absent = tuple(level for level in known if label_key(level) not in seen)
        return cls(str(column.name), tuple(levels), absent)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"{self.name}[{level}]" for level in self.levels[1:])

    def encode(self, table: Columns) -> Array:
        return (self.codes(table)[:, None] == np.arange(1, len(self.levels))).astype(float)

    @cached_property
    def _positions(self) -> dict[str, int]:
        present = {label_key(level): index for index, level in enumerate(self.levels)}
        return dict.fromkeys(map(label_key, self.absent), 0) | present

    def codes(self, table: Columns, gap: int | None = None) -> Array:
        """Each row's position in `levels`. With `gap`, a missing cell gets that code."""
        column = table[self.name]
        factor, known = column.array, {*self.levels, *self.absent}
        if not (isinstance(factor, pd.Categorical) and known >= set(factor.categories.tolist())):
            factor = as_factor(column).array
        labels, unseen = [*factor.categories.tolist(), MISSING], len(self.levels)
        positions = [self._positions.get(label_key(label), unseen) for label in labels]
        codes = np.array(positions if gap is None else [*positions[:-1], gap])[factor.codes]
        if (codes == unseen).any():
            row = int(np.argmax(codes))
            raise DataError(
                f"Column {self.name!r}, row {column.index[row]}: the level "
                f"{labels[factor.codes[row]]!r} was never seen in training, which had "
                f"{listed(self.levels)}."
            )
        return codes


@dataclass(frozen=True)
class Interaction(Term):
    """Products of its parts' columns. Each of `products` gives a column's position in each part."""

    parts: tuple[Term, ...]
    products: tuple[tuple[int, ...], ...]
    lower: tuple[str, ...]

    @classmethod
    def learn(cls, parts: Sequence[Term], lower: tuple[str, ...], table: Columns) -> "Interaction":
        """Products that are constant, as for two levels that no row combines, are left out."""
        every = tuple(product(*(range(part.crossed) for part in parts)))
        term = cls(":".join(part.name for part in parts), tuple(parts), every, lower)
        spread = np.ptp(term.encode(table), axis=0)
        return replace(term, products=tuple(every[index] for index in np.flatnonzero(spread)))

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source for part in self.parts for source in part.sources))

    @property
    def parents(self) -> tuple[str, ...]:
        return self.lower

    @cached_property
    def columns(self) -> tuple[str, ...]:
        names = [part.columns for part in self.parts]
        return tuple(
            ":".join(own[index] for own, index in zip(names, chosen, strict=True))
            for chosen in self.products
        )

    def encode(self, table: Columns) -> Array:
        chosen = np.array(self.products, int).reshape(-1, len(self.parts)).T
        blocks = [p.encode(table)[:, own] for p, own in zip(self.parts, chosen, strict=True)]
        return np.prod(blocks, axis=0)


TERMS: dict[str, type[Term]] = {
    "number": Number,
    "factor": Factor,
    "transform": Transform,
    "spline": Spline,
    "interaction": Interaction,
}
"""Every kind of term, by the name under which it is stored."""
