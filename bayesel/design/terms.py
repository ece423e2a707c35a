"""Terms: what a user measures, and what a selector keeps or drops whole."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor, as_numbers, label_key
from bayesel.errors import DataError, listed
from bayesel.runtime import Array

MISSING = "missing"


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

    @abstractmethod
    def encode(self, table: pd.DataFrame) -> Array:
        """Rows x columns, in the data's units."""


@dataclass(frozen=True)
class Number(Term):
    """A number or boolean. A gap takes the training median, and is flagged if training had any."""

    median: float
    varies: bool
    flags_missing: bool

    @classmethod
    def learn(cls, column: pd.Series) -> "Number":
        values = column.to_numpy(float)
        seen = values[~np.isnan(values)]
        if not seen.size:
            return cls(str(column.name), 0.0, False, False)
        varies = bool(seen.max() > seen.min())
        return cls(str(column.name), float(np.median(seen)), varies, seen.size < values.size)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,) * self.varies + (f"{self.name}[{MISSING}]",) * self.flags_missing

    def encode(self, table: pd.DataFrame) -> Array:
        values = as_numbers(table[self.name])
        gaps = np.isnan(values)
        both = np.column_stack([np.where(gaps, self.median, values), gaps])
        return both[:, [self.varies, self.flags_missing]]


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
        names = list(column.cat.categories)
        gaps, *counts = np.bincount(column.cat.codes.to_numpy(int) + 1, minlength=len(names) + 1)
        levels = [name for name, count in zip(names, counts, strict=True) if count]
        if levels and not column.cat.ordered:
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

    def encode(self, table: pd.DataFrame) -> Array:
        return (self.codes(table)[:, None] == np.arange(1, len(self.levels))).astype(float)

    def codes(self, table: pd.DataFrame) -> Array:
        """Each row's position in `levels`."""
        factor = as_factor(table[self.name]).array
        position = dict.fromkeys(map(label_key, self.absent), 0)
        position.update({label_key(level): index for index, level in enumerate(self.levels)})
        labels = [*factor.categories, MISSING]
        codes = np.array([position.get(label_key(label), -1) for label in labels])[factor.codes]
        if (codes < 0).any():
            row = int(np.argmin(codes))
            raise DataError(
                f"Column {self.name!r}, row {table.index[row]}: the level "
                f"{labels[factor.codes[row]]!r} was never seen in training, which had "
                f"{listed(self.levels)}."
            )
        return codes
