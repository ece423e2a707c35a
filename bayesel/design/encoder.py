"""An ordered set of terms, and the matrix that they make of a table."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesel.data.conforming import select_columns
from bayesel.design.expressions import Columns
from bayesel.design.imputer import Imputer
from bayesel.design.terms import Term
from bayesel.runtime import Array


@dataclass(frozen=True)
class Encoder:
    """`imputer`, if there is one, fills the gaps in the terms' columns before they are encoded."""

    terms: tuple[Term, ...]
    imputer: Imputer | None = None

    @cached_property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @cached_property
    def columns(self) -> list[str]:
        return [column for term in self.terms for column in term.columns]

    @cached_property
    def sources(self) -> list[str]:
        """The table columns that a prediction needs."""
        return list(dict.fromkeys(source for term in self.terms for source in term.sources))

    @cached_property
    def positions(self) -> dict[str, Array]:
        """Each term's columns in the matrix."""
        ends = np.cumsum([len(term.columns) for term in self.terms], dtype=int)
        return {
            term.name: np.arange(end - len(term.columns), end)
            for term, end in zip(self.terms, ends, strict=True)
        }

    def columns_of(self, terms: Collection[str]) -> Array:
        """The columns of these terms, in the matrix's order."""
        return np.sort(np.concatenate([np.arange(0), *(self.positions[name] for name in terms)]))

    def subset(self, names: Collection[str]) -> "Encoder":
        """These terms alone. It reads no other column, not even to impute."""
        plain = Encoder(tuple(term for term in self.terms if term.name in names))
        return Encoder(plain.terms, self.imputer.subset(plain.sources)) if self.imputer else plain

    def transform(self, data: object) -> Array:
        table = select_columns(data, self.sources)
        columns = dict(table.items())
        return self.encode(self.imputer.complete(columns) if self.imputer else columns, len(table))

    def encode(self, columns: Columns, rows: int) -> Array:
        """The matrix of columns that need no imputation."""
        return np.hstack([np.empty((rows, 0)), *(term.encode(columns) for term in self.terms)])
