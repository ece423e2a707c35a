"""Terms: what a user measures, and what a selector keeps or drops whole."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesel.data.columns import as_numbers, level_codes
from bayesel.data.findings import Finding
from bayesel.data.labels import label_key, label_text
from bayesel.data.limits import MOST_LEVELS
from bayesel.design.expressions import Columns, Expression, evaluate, sources_of
from bayesel.design.splines import evaluate_pieces
from bayesel.errors import DataError, listed
from bayesel.runtime import Array

MISSING = "missing"
LEAST_GAPS = 10  # for an indicator: the outcomes of fewer rows would decide its coefficient
GAP, UNSEEN = -1, -2  # a factor's codes that are no level


def as_tuples(values: Array) -> tuple[Any, ...]:
    return tuple(values.tolist()) if values.ndim == 1 else tuple(map(as_tuples, values))


@dataclass(frozen=True)
class Term(ABC):
    """A term holds plain values only, so that it can be stored without code.

    With `flags_missing`, its last column is 1 where a row has a gap. `lower` names the terms
    that a model must hold before it may hold this one.
    """

    name: str
    flags_missing: bool = field(default=False, kw_only=True)
    lower: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def sources(self) -> tuple[str, ...]:
        """The table columns that it reads."""
        return (self.name,)

    @property
    @abstractmethod
    def _value_names(self) -> tuple[str, ...]: ...

    @cached_property
    def columns(self) -> tuple[str, ...]:
        indicator = (f"{self.name}[{MISSING}]",) if self.flags_missing else ()
        return self._value_names + indicator

    @property
    def crossed(self) -> int:
        """How many columns, from the first, enter an interaction: all but a missing indicator."""
        return len(self.columns) - self.flags_missing

    @property
    def stand_in(self) -> Array:
        """The `crossed` columns of a gap, where it is not filled from the rest of its row."""
        return np.zeros(self.crossed)

    @property
    def has_stand_in(self) -> bool:
        return True

    def unflagged(self) -> Self:
        """Without its missing indicator."""
        return replace(self, flags_missing=False)

    def gaps(self, table: Columns) -> Array:
        """Whether each row lacks a value."""
        return np.logical_or.reduce([np.isnan(as_numbers(table[name])) for name in self.sources])

    @abstractmethod
    def observe(self, table: Columns) -> Array:
        """Rows x columns, in the data's units. A gap has NaN in the `crossed` columns."""


@dataclass(frozen=True)
class Number(Term):
    """A number or boolean. Its gaps are flagged if training had enough of them."""

    median: float
    varies: bool

    @classmethod
    def learn(cls, name: str, values: Array, *others: Any) -> Self:
        """`others` are the further fields of a subclass."""
        seen = np.sort(values[~np.isnan(values)])
        if not seen.size:
            return cls(name, 0.0, False, *others)
        median = float(seen[(seen.size - 1) // 2] + seen[seen.size // 2]) / 2
        flagged = values.size - seen.size >= LEAST_GAPS
        return cls(name, median, bool(seen[-1] > seen[0]), *others, flags_missing=flagged)

    @property
    def _value_names(self) -> tuple[str, ...]:
        return (self.name,) if self.varies else ()

    def _values(self, table: Columns) -> Array:
        return as_numbers(table[self.name])

    def _expand(self, values: Array) -> Array:
        return values[:, None][:, : int(self.varies)]

    @property
    def stand_in(self) -> Array:
        return self._expand(np.array([self.median]))[0]

    def observe(self, table: Columns) -> Array:
        values = self._values(table)
        expanded = self._expand(values)
        return np.column_stack([expanded, np.isnan(values)]) if self.flags_missing else expanded


@dataclass(frozen=True)
class Transform(Number):
    """A number computed from columns. It has a gap where any of them has.

    A learned shape bears its variable's name, so there `labels` say what its own columns are.
    """

    expression: Expression
    labels: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def _value_names(self) -> tuple[str, ...]:
        return self.labels or super()._value_names

    @property
    def sources(self) -> tuple[str, ...]:
        return sources_of(self.expression)

    def _values(self, table: Columns) -> Array:
        return evaluate(self.expression, table, self.name)


@dataclass(frozen=True)
class Spline(Transform):
    """A curve in its expression. `pieces` is intervals x powers x columns: see `splines`."""

    knots: tuple[float, ...]
    pieces: tuple[tuple[tuple[float, ...], ...], ...]

    @property
    def _value_names(self) -> tuple[str, ...]:
        numbered = (f"{self.name}[{index + 1}]" for index in range(len(self.pieces[0][0])))
        return self.labels or tuple(numbered)

    def _expand(self, values: Array) -> Array:
        return evaluate_pieces(np.array(self.knots), np.array(self.pieces), values)


@dataclass(frozen=True)
class Factor(Term):
    """Indicators against `levels[0]`.

    `absent` holds the levels that the study knows but these training rows lack. They are
    predicted as the reference level, so that a fold without a rare level can go on.

    A gap belongs to a level called "missing", if there is one. Otherwise it is filled, if the
    factor `fills`, except that a new patient must have a value if it is `required`.
    `reference_position` is where `levels[0]` stands in the column's own order, if that is known.
    """

    levels: tuple[str, ...]
    absent: tuple[str, ...] = ()
    fills: bool = False
    required: bool = False
    reference_position: int | None = None

    @classmethod
    def learn(cls, column: pd.Series, known: Sequence[str] = ()) -> "Factor":
        factor = column.array
        names = factor.categories.tolist()
        if len(names) > MOST_LEVELS:
            raise DataError(
                f"Column {column.name!r} has {len(names):,} levels, and the limit is "
                f"{MOST_LEVELS}. In Projection it can be a group term, (1|{column.name})."
            )
        gaps, *counts = np.bincount(factor.codes.astype(int) + 1, minlength=len(names) + 1).tolist()
        levels = [name for name, count in zip(names, counts, strict=True) if count]
        position = 0
        if levels and not factor.ordered:
            position = levels.index(names[int(np.argmax(counts))])
            levels.insert(0, levels.pop(position))
        absent = tuple(one for one in known if one not in levels and label_key(one) != MISSING)
        fills = bool(levels) and MISSING not in map(label_key, levels)
        flagged, required = fills and gaps >= LEAST_GAPS, fills and not gaps
        own = tuple(levels or [MISSING])
        return cls(str(column.name), own, absent, fills, required, position, flags_missing=flagged)

    @property
    def _value_names(self) -> tuple[str, ...]:
        return tuple(f"{self.name}[{level}]" for level in self.levels[1:])

    @property
    def has_stand_in(self) -> bool:
        """With an indicator, zeros make "missing" a level. Without, they would be the reference."""
        return self.flags_missing

    def gaps(self, table: Columns) -> Array:
        matched = level_codes(table[self.name], self._known[0])
        return (matched < 0) | (self._known[1][matched] == GAP)

    def observe(self, table: Columns) -> Array:
        return self._rows.take(self.codes(table), axis=0)

    @cached_property
    def _rows(self) -> Array:
        """The columns of each level, and last those of a gap."""
        rows = np.eye(len(self.levels) + 1, len(self.columns), -1)
        rows[GAP, : self.crossed] = np.nan
        return rows

    @cached_property
    def _known(self) -> tuple[list[str], Array]:
        """The labels that it accepts, and the code of each, of any other label and of a gap."""
        labels = [*self.levels, *self.absent]
        codes = [*range(len(self.levels)), *[0] * len(self.absent)]
        if self.fills:
            labels, codes = [*labels, MISSING], [*codes, GAP]
        keys = list(map(label_key, labels))
        gap = codes[keys.index(MISSING)] if MISSING in keys else UNSEEN
        return labels, np.array([*codes, UNSEEN, gap])

    def look_up(self, column: pd.Series, fills: bool = False) -> Array:
        """Each row's position in `levels`, or `GAP` or `UNSEEN`. With `fills`, any gap is `GAP`."""
        labels, codes = self._known
        return (np.append(codes[:-1], GAP) if fills else codes)[level_codes(column, labels)]

    def unseen(self, column: pd.Series, codes: Array) -> Finding:
        def words(row: int) -> str:
            cell = column.iloc[row]
            return f"the level {MISSING if pd.isna(cell) else label_text(cell)!r} {problem}"

        problem = f"was never seen in training, which had {listed(self.levels)}"
        return Finding((self.name,), codes == UNSEEN, words, f"a level {problem}")

    def codes(self, table: Columns, fills: bool = False) -> Array:
        """As `look_up`, but an unseen level is an error."""
        column = table[self.name]
        codes = self.look_up(column, fills)
        if (codes == UNSEEN).any():
            self.unseen(column, codes).refuse(column.index)
        return codes


@dataclass(frozen=True)
class Interaction(Term):
    """Products of its parts' columns. Each of `products` gives a column's position in each part."""

    parts: tuple[Term, ...]
    products: tuple[tuple[int, ...], ...]

    @classmethod
    def learn(cls, parts: Sequence[Term], lower: tuple[str, ...], table: Columns) -> "Interaction":
        """Products that are constant, as for two levels that no row combines, are left out."""
        every = tuple(product(*(range(part.crossed) for part in parts)))
        term = cls(":".join(part.name for part in parts), tuple(parts), every, lower=lower)
        seen = term.observe(table)
        varies = np.fmax.reduce(seen, axis=0) > np.fmin.reduce(seen, axis=0)
        return replace(term, products=tuple(every[index] for index in np.flatnonzero(varies)))

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source for part in self.parts for source in part.sources))

    @property
    def _value_names(self) -> tuple[str, ...]:
        names = [part.columns for part in self.parts]
        return tuple(
            ":".join(own[index] for own, index in zip(names, chosen, strict=True))
            for chosen in self.products
        )

    @property
    def chosen(self) -> Array:
        """`products`, as columns x parts."""
        return np.array(self.products, int).reshape(-1, len(self.parts))

    def observe(self, table: Columns) -> Array:
        pairs = zip(self.parts, self.chosen.T, strict=True)
        return np.prod([part.observe(table)[:, own] for part, own in pairs], axis=0)


TERMS: dict[str, type[Term]] = {
    "number": Number,
    "factor": Factor,
    "transform": Transform,
    "spline": Spline,
    "interaction": Interaction,
}
"""Every kind of term, by the name under which it is stored."""
