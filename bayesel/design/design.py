"""The standardised training matrix, with its terms."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.design.encoder import Encoder
from bayesel.design.terms import MISSING, Factor, Number, Term
from bayesel.errors import DataError, require_known
from bayesel.runtime import Array

Schema = Mapping[str, Sequence[str]]
"""Each factor's levels across a whole study: all that a fold knows of the other rows."""


def schema_of(table: pd.DataFrame) -> Schema:
    factors = table.select_dtypes("category")
    return {name: [*column.cat.categories, MISSING] for name, column in factors.items()}


@dataclass(frozen=True)
class DesignOptions:
    """How a method wants its terms made."""

    force: tuple[str, ...] = ()

    @property
    def named_columns(self) -> tuple[str, ...]:
        """Columns that the user asked for by name, which no rule may leave out."""
        return self.force


@dataclass(frozen=True, eq=False)
class Design:
    """`matrix` has mean 0 and standard deviation 1 (divisor n) in every column."""

    encoder: Encoder
    matrix: Array
    centre: Array
    scale: Array
    forced: tuple[str, ...]

    @classmethod
    def standardised(cls, encoder: Encoder, raw: Array, forced: Sequence[str]) -> "Design":
        centre = raw.mean(axis=0)
        centred = raw - centre
        scale = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(raw))
        scale[scale == 0] = 1
        centred /= scale
        return cls(encoder, centred, centre, scale, tuple(forced))

    def standardise(self, table: pd.DataFrame) -> Array:
        """Other rows, on this design's scale."""
        return (self.encoder.transform(table) - self.centre) / self.scale

    @cached_property
    def candidates(self) -> list[str]:
        """The terms that a selector decides on: not forced, and not constant in these rows."""
        terms = self.encoder.terms
        return [term.name for term in terms if term.columns and term.name not in self.forced]

    @cached_property
    def parents(self) -> dict[str, frozenset[str]]:
        usable = {*self.candidates, *self.forced}
        return {term.name: frozenset(term.parents) & usable for term in self.encoder.terms}

    @cached_property
    def is_forced(self) -> Array:
        """Whether each column belongs to a forced term."""
        return np.isin(np.arange(self.matrix.shape[1]), self.encoder.columns_of(self.forced))

    def addable(self, held: Collection[str]) -> list[str]:
        """The candidates that may join a model of the forced terms and `held`."""
        present = {*held, *self.forced}
        return [t for t in self.candidates if t not in present and self.parents[t] <= present]

    def removable(self, held: Collection[str]) -> list[str]:
        """The candidates among `held` that no other held term depends on."""
        needed = {parent for term in held for parent in self.parents[term]}
        return [term for term in self.candidates if term in held and term not in needed]

    def completed(self, terms: Collection[str]) -> list[str]:
        """These terms with the forced ones and all lower-order ones, in the matrix's order."""
        wanted = {*terms, *self.forced}
        wanted |= {parent for term in wanted for parent in self.parents[term]}
        return [name for name in self.encoder.names if name in wanted]

    def subset(self, terms: Collection[str]) -> "Design":
        """The design of these terms alone. Its encoder reads no other column."""
        columns = self.encoder.columns_of(terms)
        encoder = Encoder(tuple(term for term in self.encoder.terms if term.name in terms))
        forced = tuple(name for name in self.forced if name in terms)
        return Design(
            encoder, self.matrix[:, columns], self.centre[columns], self.scale[columns], forced
        )

    def without(self, terms: Collection[str]) -> "Design":
        """The design less these terms and any that depend on them."""
        gone = set(terms)
        return self.subset([t for t, lower in self.parents.items() if not gone & {t, *lower}])

    def absent_levels(self) -> list[str]:
        """The study's levels that these rows lack."""
        factors = (term for term in self.encoder.terms if isinstance(term, Factor))
        return [f"{f.name}[{level}]" for f in factors for level in f.absent if level != MISSING]


def learn_design(
    table: pd.DataFrame, options: DesignOptions, schema: Schema | None = None
) -> Design:
    """Learn every term from a table of floats and factors."""
    encoder = Encoder(tuple(_learn_term(column, schema or {}) for _, column in table.items()))
    for name in options.force:
        require_known(name, encoder.names, "force")
    if len(set(encoder.columns)) < len(encoder.columns):
        clash = pd.Index(encoder.columns)
        raise DataError(f"Two columns would both be called {clash[clash.duplicated()][0]!r}.")
    design = Design.standardised(encoder, encoder.transform(table), options.force)
    return replace(design, forced=tuple(design.completed(())))


def _learn_term(column: pd.Series, schema: Schema) -> Term:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Factor.learn(column, schema.get(str(column.name), ()))
    return Number.learn(column)
