"""Multiple imputation by chained equations (van Buuren and Groothuis-Oudshoorn 2011).

Two things differ from mice's defaults, each because it biases slopes toward zero. A number that is
one column takes its donor's residual and not its value (Morris, White and Royston 2014): where gaps
go with the outcome, the nearest donors all lie to one side. And since no regression on the outcome
agrees with a Cox model, a curve, an interaction or a skewed number, further rounds choose among
candidate values by the model's own likelihood (Bartlett and others 2015).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bayesel.design import Encoder
from bayesel.design.expressions import Columns, evaluate
from bayesel.design.limits import hold
from bayesel.design.terms import Factor, Spline, Term
from bayesel.families import Likelihood
from bayesel.families.products import linear_predictors
from bayesel.fitting.donors import Drawn, classified, matched
from bayesel.runtime import Array

FIRST_ROUNDS, ROUNDS_APART, CANDIDATES = 25, 6, 10


@dataclass(frozen=True, eq=False)
class Variable:
    """An input with gaps: its `columns` among the parts, and the `terms` that read it.

    `values` has each row's number or category's code, and NaN in the `gaps`. If it is the same in
    all of a patient's rows, `patient` numbers each row's, and it is imputed once for each.
    """

    columns: Array
    terms: Encoder
    values: Array
    gaps: Array
    is_category: bool
    patient: Array | None
    draws: dict[bool, Drawn] = field(default_factory=lambda: {True: Drawn(), False: Drawn()})

    @property
    def is_one_number(self) -> bool:
        return len(self.columns) == 1 and not self.is_category


class ChainedEquations:
    """Each variable is predicted from the terms that do not read it, the `setting` and `outcomes`.

    Both are rows x columns. The further rounds need a `model` of the outcome.
    """

    def __init__(
        self,
        encoder: Encoder,
        table: pd.DataFrame,
        setting: Array,
        outcomes: Array,
        clusters: Array | None,
        model: Likelihood | None,
    ) -> None:
        columns = hold(encoder.limits, dict(table.items()))[0]
        self.encoder, self.observed = encoder, encoder.observe(columns, len(table))
        raw = np.hstack([encoder.assemble(encoder.fill(self.observed)), setting, outcomes])
        self.n_outcomes = outcomes.shape[1]
        # The range keeps a rare level's scale, and so its prior, from being extreme.
        spread = np.maximum(raw.std(axis=0), np.ptp(raw, axis=0) / 10)
        self.centre, self.scale = raw.mean(axis=0), np.where(spread > 0, spread, 1)
        # The predictors are a column of ones, the terms' columns, the setting and the outcomes.
        self.start = np.column_stack([np.ones(len(raw)), (raw - self.centre) / self.scale])
        by_input: dict[tuple[str, ...], list[Term]] = {}
        for part in encoder.parts.values():
            if part.crossed and np.isnan(self.observed[:, encoder.spans[part.name][0]]).any():
                by_input.setdefault(part.sources, []).append(part)
        self.variables = [self._variable(parts, columns, clusters) for parts in by_input.values()]
        self.model = model

    def _variable(self, parts: list[Term], table: Columns, clusters: Array | None) -> Variable:
        spans, first = self.encoder.spans, parts[0]
        columns = np.concatenate([spans[part.name][: part.crossed] for part in parts])
        values = self.observed[:, columns[0]]  # on the term's own scale, such as the logarithm
        if isinstance(first, Factor):
            values = self.observed[:, columns] @ np.arange(1, len(columns) + 1)
        elif isinstance(first, Spline) and len(columns) > 1:
            values = evaluate(first.expression, table, first.name)
        known = ~np.isnan(values)
        is_category = isinstance(first, Factor) or len(np.unique(values[known])) == 2
        reading = [t.name for t in self.encoder.terms if {*t.sources} & {*first.sources}]
        patient = None
        if clusters is not None:
            by_patient = pd.Series(values).groupby(clusters)
            if by_patient.count().max() > 1 and by_patient.nunique().max() == 1:
                patient = np.unique(clusters, return_inverse=True)[1]
        terms = self.encoder.subset(reading)
        return Variable(columns, terms, values, np.flatnonzero(~known), is_category, patient)

    def matrices(self, count: int, seed: int) -> Iterator[Array]:
        """The terms' columns in each of `count` completed tables, some rounds apart in a chain."""
        chain, draw = _Chain(self, np.random.default_rng(seed)), Drawn()

        def regress(rounds: int) -> None:
            # A lone variable's regression does not depend on its own imputed values.
            for one in self.variables * (rounds if len(self.variables) > 1 else 1):
                chain.regress(one)

        regress(ROUNDS_APART)
        for rounds in [FIRST_ROUNDS, *[ROUNDS_APART] * (count - 1)]:
            if self.model is None:
                regress(rounds)
            else:
                for _ in range(rounds):
                    chain.weigh_all(draw)
            yield self.encoder.assemble(chain.parts.copy())


class _Chain:
    """One completed table as it stands: its `parts`, its predictors and each variable's values."""

    def __init__(self, equations: ChainedEquations, random: np.random.Generator) -> None:
        self.equations, self.encoder, self.random = equations, equations.encoder, random
        self.parts, self.matrix = equations.observed.copy(), equations.start.copy()
        self.values = {one: one.values.copy() for one in equations.variables}
        self.n_terms = len(self.encoder.columns)
        for one in equations.variables:
            donors = random.choice(np.flatnonzero(~np.isnan(one.values)), len(one.gaps))
            self._fill(one, donors, np.zeros(len(donors)))
        self.matrix[:, 1 : 1 + self.n_terms] = self._standardised(slice(None))
        self.gram = self.matrix.T @ self.matrix

    def _standardised(self, rows: Array | slice) -> Array:
        centre, scale = self.equations.centre, self.equations.scale
        return (self.encoder.assemble(self.parts[rows]) - centre[: self.n_terms]) / scale[
            : self.n_terms
        ]

    def _columns(self, one: Variable, donors: Array, distances: Array) -> Array:
        """The variable's columns, were the gaps to take these donors."""
        columns = self.parts[:, one.columns][donors]
        return columns + distances[..., None] if one.is_one_number else columns

    def _fill(self, one: Variable, donors: Array, distances: Array) -> None:
        self.parts[np.ix_(one.gaps, one.columns)] = self._columns(one, donors, distances)
        values = self.values[one]
        values[one.gaps] = values[donors] + distances if one.is_one_number else values[donors]

    def _take(self, one: Variable, donors: Array, distances: Array) -> None:
        self._fill(one, donors, distances)
        old = self.matrix[one.gaps]
        self.matrix[one.gaps, 1 : 1 + self.n_terms] = self._standardised(one.gaps)
        new = self.matrix[one.gaps]
        self.gram += new.T @ new - old.T @ old

    def _candidates(
        self, one: Variable, matrix: Array, values: Array, wanted: Array, with_outcome: bool
    ) -> tuple[Array, Array]:
        """Donors and their distances: one for each wanted row, or without the outcome several."""
        columns = np.arange(matrix.shape[1] - (0 if with_outcome else self.equations.n_outcomes))
        used = np.delete(columns, 1 + self.encoder.columns_of(one.terms.names))
        count = 1 if with_outcome else CANDIDATES
        if not one.is_category:
            gram = self.gram if matrix is self.matrix else matrix.T @ matrix
            return matched(matrix, gram, used, values, wanted, count, self.random)
        draw = one.draws[with_outcome]
        donors = classified(matrix[:, used[1:]], values, wanted, count, draw, self.random)
        return donors, np.zeros(donors.shape)

    def regress(self, one: Variable) -> None:
        """Impute from its regression on the other terms and the outcomes, where it is known."""
        if one.patient is None:
            donors, distances = self._candidates(one, self.matrix, one.values, one.gaps, True)
            self._take(one, donors[0], distances[0])
            return
        order = np.argsort(np.isnan(one.values), kind="stable")
        source = order[np.unique(one.patient[order], return_index=True)[1]]  # with a value, if any
        chosen, moved = source.copy(), np.zeros(len(source))
        if len(wanted := np.flatnonzero(np.isnan(one.values[source]))):
            shares = 1 / np.bincount(one.patient)[one.patient]
            means = csr_array((shares, (one.patient, np.arange(len(shares))))) @ self.matrix
            donors, distances = self._candidates(one, means, one.values[source], wanted, True)
            chosen[wanted], moved[wanted] = source[donors[0]], distances[0]
        self._take(one, chosen[one.patient[one.gaps]], moved[one.patient[one.gaps]])

    def weigh_all(self, draw: Drawn) -> None:
        """A round in which the outcome acts through one draw of the model's parameters."""
        model = self.equations.model
        assert model is not None
        terms = slice(1, 1 + self.n_terms)
        model = model.on(self.matrix[:, terms].copy())
        theta, dispersion = draw(model, self.random)
        density = model.row_density(theta, dispersion)
        slopes = theta[:, model.n_base :].reshape(1, self.n_terms, -1)
        for one in self.equations.variables:
            if one.patient is not None:  # the likelihood takes a patient's rows as independent
                self.regress(one)
                continue
            drawn = self._candidates(one, self.matrix, self.values[one], one.gaps, False)
            # With the present value first among them, a weighted pick leaves the posterior exact.
            donors, distances = np.vstack([one.gaps, drawn[0]]), np.pad(drawn[1], [(1, 0), (0, 0)])
            eta = linear_predictors(self.matrix[one.gaps, terms], slopes)
            eta = eta + self._moves(one, self._columns(one, donors, distances), slopes[0])
            weights = np.nan_to_num(density(one.gaps, eta), nan=-np.inf)
            weights /= draw.excess
            weights[1:][donors[1:] == one.gaps] = -np.inf  # a row is not its own donor
            picks = (weights + self.random.gumbel(size=weights.shape)).argmax(axis=0)
            self._take(one, *(np.choose(picks, found) for found in (donors, distances)))

    def _moves(self, one: Variable, candidates: Array, slopes: Array) -> Array:
        """Candidates x gaps x width: how far each moves the linear predictor from the first."""
        spans, columns = self.encoder.spans, self.encoder.columns_of(one.terms.names)
        needed = [c for name, span in one.terms.spans.items() for c in spans[name][: len(span)]]
        parts = np.tile(self.parts[one.gaps[:, None], needed], (len(candidates), 1, 1))
        parts[..., [needed.index(column) for column in one.columns]] = candidates
        matrix = one.terms.assemble(parts.reshape(-1, len(needed))) / self.equations.scale[columns]
        eta = (matrix @ slopes[columns]).reshape(*candidates.shape[:2], -1)
        return eta - eta[0]
