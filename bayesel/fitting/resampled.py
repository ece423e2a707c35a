"""Maximum-likelihood fits of a different set of terms to each of a batch of resamples."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, fields

import numpy as np

from bayesel.design import Design
from bayesel.families import Family, Outcome
from bayesel.fitting.design_effects import design_effects
from bayesel.fitting.linalg import estimable, inverse_cholesky
from bayesel.fitting.newton import Solution, maximise
from bayesel.fitting.separation import diverging, is_complete
from bayesel.runtime import Array

CELLS_AT_ONCE = 2**20
TOLERANCE = 1e-10


def batches(count: int, design: Design, family: Family) -> Iterator[slice]:
    """Runs of members whose rows and information matrices take little memory."""
    rows, columns = design.matrix.shape
    size = max(1, CELLS_AT_ONCE // (4 * rows + (columns * family.width + 1) ** 2))
    return (slice(start, start + size) for start in range(0, count, size))


def term_order(design: Design) -> list[str]:
    """Forced terms first, so that a candidate that repeats one of them is the aliased one."""
    return [*design.forced, *design.candidates]


@dataclass(frozen=True, eq=False)
class Fits:
    """A row per fit. `held` marks terms; `free` and `diverged` mark parameters, and
    `separated` the terms with a parameter that has diverged.

    The gradient and information cover the terms that are not held too, for score tests.
    """

    members: Array
    held: Array
    free: Array
    theta: Array
    value: Array
    gradient: Array
    information: Array
    inverse_factor: Array
    diverged: Array
    separated: Array
    converged: Array

    def __len__(self) -> int:
        return len(self.members)

    def toggled(self, rows: Array, terms: Array) -> Array:
        """The terms of these fits, each with one term added or removed."""
        held = self.held[rows]
        held[np.arange(len(rows)), terms] ^= True
        return held


class Resampled:
    """Member b holds row i `counts[b, i]` times. By default the only member is the data.

    Terms are numbered as in `term_order`.
    """

    def __init__(
        self, design: Design, family: Family, outcome: Outcome, counts: Array | None = None
    ) -> None:
        rows = family.likelihood(outcome) if counts is None else family.resampled(outcome, counts)
        counts = np.ones((1, len(outcome))) if counts is None else counts
        self.design, self.family, self.outcome, self.counts = design, family, outcome, counts
        self.terms = term_order(design)
        columns = [design.encoder.positions[term] for term in self.terms]
        matrix = design.matrix[:, np.concatenate([np.arange(0), *columns])]
        self.likelihood = rows.on(np.ascontiguousarray(matrix))
        sizes = np.array([len(own) for own in columns], int) * family.width
        owner = np.repeat(np.arange(-1, len(sizes)), [self.likelihood.n_base, *sizes])
        self.owns = np.arange(len(sizes))[:, None] == owner
        self.is_base = owner < 0
        intercepts = family.n_intercepts if self.likelihood.n_base else 0
        self.is_dispersion = self.is_base & (np.arange(len(owner)) >= intercepts)
        # For each parameter. The base is never tested, and gets 1.
        effects = design_effects(matrix, outcome, family.width)
        self.effects = np.append(np.ones(self.likelihood.n_base), effects)
        self.null = self.likelihood.start()
        self.null_value, self.null_gradient = self.likelihood.score(self.null)
        self.null_information = self.likelihood.information(self.null)
        self.has_aliases = np.count_nonzero(~estimable(self.null_information), axis=1) > 0

    def narrowed(self, parameters: Array) -> "Resampled":
        """The same batch with only these parameters, which are the base and whole terms'."""
        narrow, base, width = copy(self), self.likelihood.n_base, self.family.width
        columns = (parameters[base::width] - base) // width
        narrow.likelihood = self.likelihood.on(self.likelihood.matrix.take(columns, axis=1))
        for name in ("owns", "is_base", "is_dispersion", "effects", "null", "null_gradient"):
            setattr(narrow, name, getattr(self, name)[..., parameters])
        narrow.null_information = self.null_information[:, parameters][:, :, parameters]
        return narrow

    @property
    def edges(self) -> Array:
        """Where each term's parameters begin, and where the last one's end."""
        return np.cumsum([self.likelihood.n_base, *self.owns.sum(axis=1)])

    def by_term(self, parameters: Array) -> Array:
        """How many of each term's parameters are marked."""
        return parameters @ self.owns.T.astype(float)

    def term_means(self, values: Array) -> Array:
        """The mean over each term's parameters. A term without any gets 1."""
        sizes = self.owns.sum(axis=1)
        return np.where(sizes > 0, self.by_term(values) / np.maximum(sizes, 1), 1)

    def outcome_of(self, member: int) -> Outcome:
        rows = np.flatnonzero(self.counts[member])
        return self.outcome.take(rows).weighted(self.counts[member, rows])

    def free(self, members: Array, held: Array) -> Array:
        """The parameters of these models, less those aliased within them."""
        free = (held @ self.owns.astype(float) > 0) | self.is_base
        if (doubtful := self.has_aliases[members]).any():
            rows = members[doubtful]
            free[doubtful] = estimable(self.null_information, free[doubtful], rows=rows)
        return free

    def fit(self, held: Array) -> Fits:
        """Every member's model, from scratch."""
        members = np.arange(len(held))
        free = self.free(members, held)
        solution = self._from_scratch(members, free)
        return self.described(members, held, free, solution.theta, solution.converged)

    def refit(self, parents: Fits, rows: Array, terms: Array) -> Fits:
        """These parents, each with one term added or removed."""
        members, held = parents.members[rows], parents.toggled(rows, terms)
        free = self.free(members, held)
        solution = self.solve(parents, rows, free)
        return self.described(members, held, free, solution.theta, solution.converged)

    def _maximise(
        self,
        members: Array,
        free: Array,
        start: Array,
        inverse_factor: Array,
        score: tuple[Array, Array] | None = None,
    ) -> Solution:
        return maximise(
            self.likelihood,
            start,
            free=free,
            members=members,
            inverse_factor=inverse_factor,
            score=score,
            tolerance=TOLERANCE,
        )

    def _from_scratch(self, members: Array, free: Array) -> Solution:
        inverse_factor = inverse_cholesky(self.null_information, free, rows=members)
        return self._maximise(members, free, self.null[members], inverse_factor)

    def solve(self, parents: Fits, rows: Array, free: Array) -> Solution:
        """The maxima over these parameters, each starting from the parent in `rows`."""
        members = parents.members[rows]
        inverse_factor = inverse_cholesky(parents.information, free, rows=rows)
        start, dropped = parents.theta[rows] * free, parents.theta[rows] * ~free
        value, gradient = parents.value[rows], parents.gradient[rows]
        if (losing := np.flatnonzero(dropped.any(axis=1))).size:
            # The kept parameters take over what they can from the dropped ones.
            pull = parents.information[rows[losing]] @ dropped[losing, :, None]
            root = inverse_factor[losing]
            start[losing] += (root.mT @ (root @ pull))[..., 0]
            value[losing], gradient[losing] = self.likelihood.score(start[losing], members[losing])
        # A separated parent lies far out, where a lost term can leave Newton's method stranded.
        risky = np.flatnonzero(parents.diverged[rows].any(axis=1))
        if risky.size:
            # Nor can it bring a dispersion back from its limit.
            scales = parents.diverged[rows[risky]] & self.is_dispersion
            lost = risky[~(value[risky] >= self.null_value[members[risky]]) | scales.any(axis=1)]
            start[lost], value[lost] = self.null[members[lost]], self.null_value[members[lost]]
            gradient[lost] = self.null_gradient[members[lost]]
            inverse_factor[lost] = inverse_cholesky(
                self.null_information, free[lost], rows=members[lost]
            )
        solution = self._maximise(members, free, start, inverse_factor, (value, gradient))
        if risky.size:
            gradient = self.likelihood.score(solution.theta[risky], members[risky])[1]
            solution.converged[risky] &= (np.abs(gradient) * free[risky] < 1e-3).all(axis=1)
        if (stuck := np.flatnonzero(~solution.converged)).size:
            afresh = self._from_scratch(members[stuck], free[stuck])
            for part in fields(solution):
                getattr(solution, part.name)[stuck] = getattr(afresh, part.name)
        return solution

    def described(
        self, members: Array, held: Array, free: Array, theta: Array, converged: Array
    ) -> Fits:
        """The fits of these terms, given their maxima."""
        value, gradient = self.likelihood.score(theta, members)
        information = self.likelihood.information(theta, members)
        inverse_factor = inverse_cholesky(information, free)
        diverged = diverging(inverse_factor, self.null_information, members, free)
        separated = self.by_term(diverged) > 0
        converged = np.isfinite(value) & (converged | separated.any(axis=1))
        derivatives = gradient, information, inverse_factor
        return Fits(members, held, free, theta, value, *derivatives, diverged, separated, converged)

    def is_perfect(self, fits: Fits) -> Array:
        """Whether each fit separates all its rows, or leaves no degree of freedom."""
        perfect = self.likelihood.residual_df(fits.free.sum(axis=1), fits.members) < 1
        for row in np.flatnonzero(fits.separated.any(axis=1)):
            likelihood = self.family.likelihood(self.outcome_of(fits.members[row]))
            perfect[row] |= is_complete(likelihood, fits.value[row])
        return perfect
