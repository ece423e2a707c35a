"""The standardised training matrix, with its terms."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from bayesel.data.brief import brief_repr
from bayesel.data.labels import label_text
from bayesel.data.limits import require_cells
from bayesel.design.encoder import Encoder
from bayesel.design.expressions import Columns
from bayesel.design.formula import Formula, Product
from bayesel.design.groups import GroupColumn
from bayesel.design.learning import (
    Schema,
    columns_for,
    is_factor,
    learn_column,
    learn_terms,
    learn_varying,
    spelled_as_in,
    terms_called,
)
from bayesel.design.limits import hold, learn_limits, wild_notes
from bayesel.design.moments import learn_filler, learn_medians
from bayesel.design.shapes import SHAPES
from bayesel.design.terms import Factor, Term
from bayesel.errors import DataError, require_known
from bayesel.runtime import Array, derive_seed

MOST_CODES = 30
IMPUTATIONS = ("regression", "chained", "indicator")


def schema_of(table: pd.DataFrame) -> Schema:
    """Numbers with few values are listed too, since C() in a formula makes them factors."""
    schema = {}
    for name, column in table.items():
        if is_factor(column):
            schema[name] = column.array.categories.tolist()
        elif len(codes := pd.unique(column.to_numpy())) <= MOST_CODES:
            schema[name] = list(map(label_text, np.sort(codes[pd.notna(codes)])))
    return schema


@dataclass(frozen=True)
class DesignOptions:
    """How a method wants its terms made. `reference` is the formula of a richer reference model.

    `impute` is one of `IMPUTATIONS`. No value of a `trusted` column is taken to be wild. `shapes`
    is one of `SHAPES`, and is read by `fitting.shapes`, since it takes the outcome to choose one.
    """

    force: tuple[str, ...] = ()
    formula: Formula | None = None
    reference: Formula | None = None
    impute: str = "regression"
    trusted: tuple[str, ...] = ()
    shapes: str = "linear"

    def __post_init__(self) -> None:
        require_known(self.impute, IMPUTATIONS, "impute")
        require_known(self.shapes, SHAPES, "shapes")
        wanted = self.formula.groups if self.formula else ()
        if self.reference and (lacking := [g for g in wanted if g not in self.reference.groups]):
            raise DataError(
                f"formula: {lacking[0].name} is projected with the reference's own variance "
                "between groups, so add it to reference= too."
            )

    @property
    def grouping(self) -> tuple[str, ...]:
        """Columns that group terms group by, which cannot be terms themselves."""
        formulas = filter(None, [self.formula, self.reference])
        return tuple(dict.fromkeys(name for formula in formulas for name in formula.grouping))

    @property
    def named_columns(self) -> tuple[str, ...]:
        """Columns that the user asked for by name, which no rule may leave out."""
        formulas = filter(None, [self.formula, self.reference])
        return (*self.force, *(name for f in formulas for name in f.columns), *self.grouping)


@dataclass(frozen=True, eq=False)
class Design:
    """`matrix` has mean 0 and standard deviation 1 (divisor n) in every column.

    `filled` marks its cells that were gaps, if any were. `notes` are for the user to read.
    `codes` is from `Encoder.group_codes`, if there are group terms. With `has_learned_shapes`, the
    outcome chose each number's shape, a line included.
    """

    encoder: Encoder
    matrix: Array
    centre: Array
    scale: Array
    forced: tuple[str, ...]
    filled: Array | None = None
    notes: list[str] = field(default_factory=list)
    codes: Array | None = None
    has_learned_shapes: bool = False

    __repr__ = brief_repr

    @classmethod
    def standardised(cls, encoder: Encoder, observed: Array, forced: Sequence[str]) -> "Design":
        """`observed` is from `Encoder.observe`."""
        raw, gaps = encoder.assemble(encoder.fill(observed)), np.isnan(encoder.assemble(observed))
        centre = raw.mean(axis=0)
        centred = raw - centre
        scale = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(raw))
        scale[scale == 0] = 1
        centred /= scale
        return cls(encoder, centred, centre, scale, tuple(forced), gaps if gaps.any() else None)

    def standardise(self, table: pd.DataFrame) -> Array:
        """Other rows, on this design's scale, with any wild value held."""
        return (self.encoder.transform(table) - self.centre) / self.scale

    def group_columns(self, codes: Array | None, matrix: Array) -> list[GroupColumn]:
        """One for each varying coefficient, for rows with these codes and standardised columns."""
        if codes is None or not self.encoder.varying:
            return []
        return self.encoder.group_columns(codes, matrix * self.scale + self.centre)

    @cached_property
    def own_group_columns(self) -> list[GroupColumn]:
        return self.group_columns(self.codes, self.matrix)

    def with_group_terms(self, terms: Collection[str]) -> "Design":
        """The same matrix, and no group term that is not among these."""
        kept = [one.term in terms for one in self.encoder.varying]
        if all(kept) or self.codes is None:
            return self
        encoder = replace(self.encoder, varying=tuple(compress(self.encoder.varying, kept)))
        forced = tuple(name for name in self.forced if name in encoder.names)
        return replace(self, encoder=encoder, forced=forced, codes=self.codes[:, kept])

    @cached_property
    def candidates(self) -> list[str]:
        """The terms that a selector decides on: not forced, and not constant in these rows."""
        usable = [*(t.name for t in self.encoder.terms if t.columns), *self.encoder.group_terms]
        return [name for name in usable if name not in self.forced]

    @cached_property
    def parents(self) -> dict[str, frozenset[str]]:
        usable = {*self.candidates, *self.forced}
        lower = {term.name: frozenset(term.lower) for term in self.encoder.terms}
        for name, one in self.encoder.group_terms.items():
            lower[name] = frozenset(one.lower).union(*(lower.get(term, ()) for term in one.lower))
        return {name: own & usable for name, own in lower.items()}

    @cached_property
    def is_forced(self) -> Array:
        """Whether each column belongs to a forced term."""
        return np.isin(np.arange(self.matrix.shape[1]), self.encoder.columns_of(self.forced))

    @cached_property
    def is_two_valued(self) -> Array:
        """Whether each column has only two values, apart from its filled gaps."""
        seen = self.matrix if self.filled is None else np.where(self.filled, np.nan, self.matrix)
        low, high = np.fmin.reduce(seen, axis=0), np.fmax.reduce(seen, axis=0)
        return ~((seen > low) & (seen < high)).any(axis=0)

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
        matrix, centre, scale = self.matrix[:, columns], self.centre[columns], self.scale[columns]
        filled = None if self.filled is None else self.filled[:, columns]
        codes = self.with_group_terms(terms).codes
        learned = self.has_learned_shapes
        return Design(encoder, matrix, centre, scale, forced, filled, [], codes, learned)

    def without(self, terms: Collection[str]) -> "Design":
        """The design less these terms and any that depend on them."""
        gone = set(terms)
        return self.subset([t for t, lower in self.parents.items() if not gone & {t, *lower}])

    def absent_levels(self) -> list[str]:
        """The study's levels that these rows lack."""
        return [f"{f.name}[{level}]" for f in self.encoder.factors for level in f.absent]


def learn_design(
    table: pd.DataFrame,
    options: DesignOptions,
    schema: Schema | None = None,
    shaped: Sequence[Term] = (),
    patients: Array | None = None,
) -> Design:
    """Learn every term from a table of floats and factors, but for those that are `shaped`.

    A group term whose groups are the rows' `patients` keeps their labels out of files.
    """
    given, products = _columns_read(table, options)
    numbers = {name: column for name, column in given.items() if not is_factor(column)}
    limits = learn_limits(numbers, options.trusted)
    columns, wild = hold(limits, given)
    if products is None:
        terms = tuple(learn_column(column, schema or {}) for column in columns.values())
    else:
        terms = learn_terms(products, columns, schema or {})
    if shaped:
        terms = tuple({term.name: term for term in (*terms, *shaped)}.values())
    if options.impute == "chained":
        terms = tuple(map(_as_chained, terms))
    encoder = Encoder(terms, limits=limits)
    if len(set(encoder.columns)) < len(encoder.columns):
        clash = pd.Index(encoder.columns)
        raise DataError(f"Two columns would both be called {clash[clash.duplicated()][0]!r}.")

    require_cells(len(table), {term.name: len(term.columns) for term in encoder.terms})
    observed = encoder.observe(columns, len(table))
    learn = learn_medians if options.impute == "indicator" else learn_filler
    encoder = replace(encoder, filler=learn(encoder, observed))
    design = Design.standardised(encoder, observed, ())
    if options.formula and options.formula.groups:
        groups, labels = options.formula.groups, dict(table.items())
        varying = learn_varying(groups, encoder, design.centre, labels, patients)
        encoder = replace(encoder, varying=varying)
        design = replace(design, encoder=encoder, codes=encoder.group_codes(table))
    for one in limits:
        if one.name in wild:
            design.notes.extend(wild_notes(one, given[one.name][wild[one.name]]))
    forced = [term for name in options.force for term in _terms_forced_by(name, encoder)]
    return replace(design, forced=tuple(design.completed(forced))) if forced else design


def _terms_forced_by(name: str, encoder: Encoder) -> list[str]:
    """A column that groups the rows stands for its varying intercept."""
    if f"(1|{name})" in encoder.group_terms:
        return [f"(1|{name})"]
    name = spelled_as_in(encoder, name)
    terms = [name] if name in encoder.group_terms else terms_called(name, encoder.terms) or [name]
    require_known(terms[-1], encoder.names, "force")
    return terms


def _columns_read(
    table: pd.DataFrame, options: DesignOptions
) -> tuple[Columns, list[Product] | None]:
    """The columns that the terms read, and the formula's terms if there is one."""
    columns: Columns = dict(table.items())
    for name in options.trusted:
        require_known(name, columns, "trust")
    usable = [name for name in columns if name not in options.grouping]
    if (formula := options.formula) is None:
        columns, products = {name: columns[name] for name in usable}, None
    else:
        products = formula.products([name for name in usable if name not in formula.grouping])
        columns = columns_for(formula, products, columns)
    forced = set(options.force).difference(formula.grouping if formula else ())
    if clashes := set(options.grouping) & {*forced, *columns}:
        raise DataError(
            f"The model groups by {min(clashes)!r}, so it cannot be a common term as well. To "
            f"keep the groups in a submodel, write (1|{min(clashes)}) in the formula."
        )
    return columns, products


def _as_chained(term: Term) -> Term:
    return (replace(term, required=False) if isinstance(term, Factor) else term).unflagged()


def imputed_designs(design: Design, table: pd.DataFrame, count: int, seed: int) -> list[Design]:
    """The design on each of `count` completed tables, or alone if the table has no gaps.

    Each table comes from its own draw of the filler, by the Bayesian bootstrap, and holds expected
    values. Added noise would be unrelated to the outcome, and would bias the slopes toward zero.
    """
    if count == 1 or design.filled is None:
        return [design]
    encoder, designs = design.encoder, []
    observed = encoder.observe(hold(encoder.limits, dict(table.items()))[0], len(table))
    for index in range(count):
        weights = np.random.default_rng(derive_seed(seed, index)).dirichlet(np.ones(len(table)))
        drawn = replace(encoder, filler=learn_filler(encoder, observed, weights * len(table)))
        completed = Design.standardised(drawn, observed, design.forced)
        matrix, centre, scale = completed.matrix, completed.centre, completed.scale
        designs.append(replace(design, matrix=matrix, centre=centre, scale=scale))
    return designs
