"""The standardised training matrix, with its terms."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesel.data.labels import label_text
from bayesel.design.chained import learn_imputer, variables_of
from bayesel.design.encoder import Encoder
from bayesel.design.expressions import Columns
from bayesel.design.formula import Formula
from bayesel.design.learning import (
    Schema,
    columns_for,
    is_factor,
    learn_column,
    learn_terms,
    terms_called,
)
from bayesel.design.terms import MISSING, Factor
from bayesel.errors import DataError, require_known
from bayesel.runtime import Array, derive_seed

MOST_CODES = 30
LEVEL_DRAWS = 20


def schema_of(table: pd.DataFrame) -> Schema:
    """Numbers with few values are listed too, since C() in a formula makes them factors."""
    schema = {}
    for name, column in table.items():
        if is_factor(column):
            schema[name] = [*column.array.categories.tolist(), MISSING]
        elif len(codes := pd.unique(column.to_numpy())) <= MOST_CODES:
            schema[name] = [*map(label_text, np.sort(codes[pd.notna(codes)])), MISSING]
    return schema


@dataclass(frozen=True)
class DesignOptions:
    """How a method wants its terms made. `reference` is the formula of a richer reference model."""

    force: tuple[str, ...] = ()
    formula: Formula | None = None
    chained: bool = False
    reference: Formula | None = None

    @property
    def grouping(self) -> tuple[str, ...]:
        """Columns that the reference groups by, which are not candidates."""
        return self.reference.grouping if self.reference else ()

    @property
    def named_columns(self) -> tuple[str, ...]:
        """Columns that the user asked for by name, which no rule may leave out."""
        formulas = filter(None, [self.formula, self.reference])
        return (*self.force, *(name for f in formulas for name in f.columns), *self.grouping)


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
        columns, encoder = self.encoder.columns_of(terms), self.encoder.subset(terms)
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
    encoder, columns = learn_encoder(table, options, schema or {})
    forced = []
    for name in options.force:
        forced += terms_called(name, encoder.terms) or [name]
        require_known(forced[-1], encoder.names, "force")
    design = Design.standardised(encoder, encoder.encode(columns, len(table)), forced)
    return replace(design, forced=tuple(design.completed(()))) if forced else design


def learn_encoder(
    table: pd.DataFrame, options: DesignOptions, schema: Schema
) -> tuple[Encoder, Columns]:
    """The encoder, and the columns that it reads, completed if it imputes."""
    columns: Columns = dict(table.items())
    usable = [name for name in columns if name not in options.grouping]
    if (formula := options.formula) is None:
        columns = {name: columns[name] for name in usable}
    else:
        products = formula.products([name for name in usable if name not in formula.grouping])
        columns = columns_for(formula, products, columns)
    for name in set(options.grouping) & {*options.force, *columns}:
        raise DataError(
            f"The reference groups by {name!r}, so it cannot be a term: a submodel must "
            "predict for a new group."
        )
    imputer = learn_imputer(variables_of(columns, schema), columns) if options.chained else None
    if imputer:
        columns = imputer.complete(columns)
    if formula is None:
        terms = tuple(learn_column(column, schema) for column in columns.values())
    else:
        terms = learn_terms(products, columns, schema)
    encoder = Encoder(terms, imputer)
    if len(set(encoder.columns)) < len(encoder.columns):
        clash = pd.Index(encoder.columns)
        raise DataError(f"Two columns would both be called {clash[clash.duplicated()][0]!r}.")
    return encoder, columns


def imputed_designs(design: Design, table: pd.DataFrame, count: int, seed: int) -> list[Design]:
    """The design on each of `count` completed tables, or alone if the table has no gaps.

    Each table comes from its own draw of the imputer, and holds expected values. Noise in a
    number, or rounding to one level, would be unrelated to the outcome and so would bias the
    slopes toward zero. A factor's columns therefore hold each level's probability.
    """
    encoder = design.encoder
    if count == 1 or not encoder.imputer or not table[encoder.sources].isna().any(axis=None):
        return [design]
    columns, designs = dict(table.items()), []
    for index in range(count):
        imputer = learn_imputer(encoder.imputer.variables, columns, derive_seed(seed, index))
        random = np.random.default_rng(derive_seed(seed, index, "levels"))
        tables = imputer.completions(columns, LEVEL_DRAWS, random)
        raw = np.mean([encoder.encode(completed, len(table)) for completed in tables], axis=0)
        designs.append(Design.standardised(encoder, raw, design.forced))
    return designs
