"""Resamples of a partial likelihood, whose risk sets differ from one to the next."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from bayesel.families.base import ALL, Family, Likelihood, Members, Outcome
from bayesel.runtime import Array


class Stack(Likelihood):
    """A batch of likelihoods that each hold their own rows, for families that cannot share."""

    kept: dict[int, Likelihood]

    def __init__(self, family: Family, outcome: Outcome, counts: Array) -> None:
        super().__init__(family, outcome)
        self.rows = [np.repeat(np.arange(len(outcome)), member.astype(int)) for member in counts]
        self.parts: Sequence[Likelihood] = [family.likelihood(outcome.take(r)) for r in self.rows]
        self.n_base, self.n_members = self.parts[0].n_base, len(counts)

    def on(self, matrix: Array) -> Self:
        bound = super().on(matrix)
        bound.kept = {}
        return bound

    def _bound(self, members: Members) -> Iterator[Likelihood]:
        for member in np.arange(self.n_members)[members]:
            part = self.kept.get(member) or self.parts[member].on(self.matrix[self.rows[member]])
            if len(self.kept) * self.matrix.size < 2**24:  # each holds copies of its rows
                self.kept[member] = part
            yield part

    def rough_base(self) -> Array:
        return np.vstack([part.rough_base() for part in self.parts])

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        pairs = zip(self._bound(members), theta, strict=True)
        values, gradients = zip(*(part.score(row[None]) for part, row in pairs), strict=True)
        return np.concatenate(values), np.concatenate(gradients)

    def information(self, theta: Array, members: Members = ALL) -> Array:
        pairs = zip(self._bound(members), theta, strict=True)
        return np.concatenate([part.information(row[None]) for part, row in pairs])
