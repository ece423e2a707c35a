"""An ordered set of terms, and the matrix that they make of a table."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesel.data.brief import brief_repr
from bayesel.data.conforming import select_columns
from bayesel.design.expressions import Columns
from bayesel.design.filler import Filler
from bayesel.design.groups import GroupColumn, GroupDraws, Varying
from bayesel.design.imputer import Imputer
from bayesel.design.limits import Limits, hold
from bayesel.design.terms import Factor, Interaction, Term
from bayesel.runtime import Array


def _spans(terms: Iterable[Term]) -> dict[str, range]:
    spans, start = {}, 0
    for term in terms:
        spans[term.name] = range(start, start := start + len(term.columns))
    return spans


@dataclass(frozen=True)
class Encoder:
    """A table becomes a matrix in four steps: `hold`, `observe`, `fill` and `assemble`.

    `filler` describes the columns of the `parts`. A model from a version 1 file has no `limits`
    and no `filler`: its gaps take the terms' stand-ins, or are completed by its `imputer`.

    `varying` holds the coefficients of any group terms, which have no columns in the matrix.
    """

    terms: tuple[Term, ...]
    imputer: Imputer | None = None
    limits: tuple[Limits, ...] = ()
    filler: Filler | None = None
    varying: tuple[Varying, ...] = ()

    __repr__ = brief_repr

    @cached_property
    def names(self) -> list[str]:
        return [*(term.name for term in self.terms), *self.group_terms]

    @cached_property
    def group_terms(self) -> dict[str, Varying]:
        """Each group term's first coefficient."""
        first: dict[str, Varying] = {}
        for one in self.varying:
            first.setdefault(one.term, one)
        return first

    @cached_property
    def columns(self) -> list[str]:
        return [column for term in self.terms for column in term.columns]

    @cached_property
    def sources(self) -> list[str]:
        """The table columns that a prediction needs."""
        return list(dict.fromkeys(name for own in self.sources_of.values() for name in own))

    @cached_property
    def sources_of(self) -> dict[str, tuple[str, ...]]:
        """The table columns that each term reads, beyond those of a varying slope's own term."""
        by = {name: one.grouping.by for name, one in self.group_terms.items()}
        return {term.name: term.sources for term in self.terms} | by

    @cached_property
    def positions(self) -> dict[str, Array]:
        """Each term's columns in the matrix."""
        spans = _spans(self.terms) | dict.fromkeys(self.group_terms, range(0))
        return {name: np.array(span, int) for name, span in spans.items()}

    @cached_property
    def parts(self) -> dict[str, Term]:
        """The terms but for the interactions, and then any that only an interaction holds."""
        parts = {term.name: term for term in self.terms if not isinstance(term, Interaction)}
        for term in self._interactions:
            parts |= {one.name: one.unflagged() for one in term.parts if one.name not in parts}
        return parts

    @cached_property
    def spans(self) -> dict[str, range]:
        """Each part's columns, when the parts stand side by side."""
        return _spans(self.parts.values())

    @cached_property
    def factors(self) -> list[Factor]:
        return [part for part in self.parts.values() if isinstance(part, Factor)]

    @cached_property
    def _interactions(self) -> list[Interaction]:
        return [term for term in self.terms if isinstance(term, Interaction)]

    def columns_of(self, terms: Collection[str]) -> Array:
        """The columns of these terms, in the matrix's order."""
        return np.sort(np.concatenate([np.arange(0), *(self.positions[name] for name in terms)]))

    def subset(self, names: Collection[str]) -> "Encoder":
        """These terms alone, of a design. It reads no other column, not even to fill a gap."""
        varying = tuple(one for one in self.varying if one.term in names)
        plain = Encoder(tuple(term for term in self.terms if term.name in names), varying=varying)
        if len(plain.names) == len(self.names):
            return self
        sources = set(plain.sources)
        own = [c for name, span in plain.spans.items() for c in self.spans[name][: len(span)]]
        return replace(
            plain,
            limits=tuple(limits for limits in self.limits if limits.name in sources),
            filler=self.filler and self.filler.subset(own),
        )

    def transform(self, data: object) -> Array:
        """Rows x columns. A wild value is held: `design.review` refuses it in a new patient."""
        return self.transform_and_count(data)[0]

    def transform_and_count(self, data: object) -> tuple[Array, dict[str, Array]]:
        """The matrix, and for each input that had wild values, which rows had them."""
        table = select_columns(data, self.sources)
        columns, wild = hold(self.limits, dict(table.items()))
        return self.encode(columns, len(table)), wild

    def group_codes(self, data: object) -> Array:
        """Rows x varying coefficients: the code of each row's group."""
        groupings = dict.fromkeys(one.grouping for one in self.varying)
        table = select_columns(data, dict.fromkeys(name for one in groupings for name in one.by))
        codes = {one: one.codes(dict(table.items())) for one in groupings}
        found = np.array([codes[one.grouping] for one in self.varying], int)
        return found.reshape(len(self.varying), len(table)).T

    def group_columns(self, codes: Array, matrix: Array) -> list[GroupColumn]:
        """One for each varying coefficient, from `group_codes` and the matrix of the same rows."""
        return [
            one.column(own, matrix[:, [self.columns.index(name) for name in one.columns]])
            for one, own in zip(self.varying, codes.T, strict=True)
        ]

    def encode(self, columns: Columns, rows: int) -> Array:
        """The matrix of values taken as they are."""
        return self.assemble(self.fill(self.observe(columns, rows)))

    def observe(self, columns: Columns, rows: int) -> Array:
        """The parts' columns, with NaN in their gaps."""
        if self.imputer:
            columns = self.imputer.complete(columns)
        return np.hstack([np.empty((rows, 0)), *(p.observe(columns) for p in self.parts.values())])

    def fill(self, observed: Array) -> Array:
        gaps = np.isnan(observed)
        if not gaps.any():
            return observed
        if self.filler is None:
            stand_ins = np.zeros(observed.shape[1])
            for name, part in self.parts.items():
                stand_ins[self.spans[name][: part.crossed]] = part.stand_in
            return np.where(gaps, stand_ins, observed)
        filled = self.filler.fill(observed)
        for factor in self.factors:
            if levels := self.spans[factor.name][: factor.crossed]:
                cells = gaps[:, levels.start], slice(levels.start, levels.stop)
                filled[cells] /= np.maximum(filled[cells].cumsum(axis=1)[:, -1:], 1)
        return filled

    def assemble(self, parts: Array) -> Array:
        """The terms' columns, from their parts'."""
        if not self._interactions:
            return parts
        return np.hstack([parts[:, products].prod(axis=2) for products in self._products()])

    def _products(self) -> Iterator[Array]:
        """For each term, columns x the parts' columns that multiply to make each."""
        for term in self.terms:
            if isinstance(term, Interaction):
                yield term.chosen + [self.spans[part.name].start for part in term.parts]
            else:
                yield np.array(self.spans[term.name], int)[:, None]

    def gap_covariance(
        self, data: object, slopes: Array, groups: Sequence[GroupDraws] = ()
    ) -> tuple[Array, Array]:
        """The rows with gaps, and rows x width x width: what these leave unknown of eta.

        `slopes` is columns x width. An interaction is taken as linear about the filled values.
        With the draws of the `groups`, a varying slope is that of the row's own group.
        """
        table = select_columns(data, self.sources)
        observed = self.observe(dict(table.items()), len(table))
        rows = np.flatnonzero(np.isnan(observed).any(axis=1))
        if self.filler is None or not rows.size:
            return rows[:0], np.empty((0, slopes.shape[1], slopes.shape[1]))
        filled = self.fill(observed[rows])
        gradient = np.zeros((*filled.T.shape, slopes.shape[1]))
        by_row = self._slopes_by_row(table.iloc[rows], slopes, groups)
        for term, products in zip(self.terms, self._products(), strict=True):
            columns = self.positions[term.name]
            for factor in range(products.shape[1]):
                others = filled[:, np.delete(products, factor, axis=1)].prod(axis=2)
                moves = others.T[:, :, None] * by_row[columns]
                np.add.at(gradient, products[:, factor], moves)
        return rows, self.filler.covariance(np.isnan(observed[rows]), gradient.swapaxes(0, 1))

    def _slopes_by_row(self, data: object, slopes: Array, groups: Sequence[GroupDraws]) -> Array:
        """Columns x rows x width, with one row for all if there are no groups."""
        if not groups:
            return slopes[:, None]
        codes = self.group_codes(data)
        found = slopes[:, None].repeat(len(codes), axis=1)
        for one, draws, own in zip(self.varying, groups, codes.T, strict=True):
            at = list(map(self.columns.index, one.columns))
            found[at, :, 0] += np.outer(one.weights, draws.effects.mean(axis=0)[own])
        return found
