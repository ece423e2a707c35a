"""Backward elimination by the mean of several outcomes' normalised BICs.

A candidate is passed over only when a guaranteed limit on its BIC shows that it cannot win, so
the path is that of refitting every candidate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesel.fitting.subsets import Subsets, Terms
from bayesel.runtime import Array

# BICs this close are equal, as those of two copies of a column are but for rounding.
TIE = 1e-6


@dataclass(frozen=True, eq=False)
class Criterion:
    """|BIC - best| / scale for each outcome, or with `signed` no absolute value."""

    best: Array
    scale: Array
    signed: bool = False

    @classmethod
    def plain(cls) -> "Criterion":
        """One outcome's BIC as it is."""
        return cls(np.zeros(1), np.ones(1), signed=True)

    def normalised(self, bic: Array) -> Array:
        """Models x outcomes."""
        gap = (bic - self.best) / self.scale
        return gap if self.signed else np.abs(gap)

    def of(self, bic: Array) -> Array:
        return self.normalised(bic).mean(axis=-1)

    def least(self, lower: Array, upper: Array) -> Array:
        """The lowest value that BICs within these limits can give."""
        return self.of(lower if self.signed else np.clip(self.best, lower, upper))

    @property
    def tie(self) -> float:
        return TIE * float(np.mean(1 / self.scale))

    def last_minimum(self, values: Array) -> int:
        return int(np.flatnonzero(values <= values.min() + self.tie)[-1])


@dataclass(frozen=True, eq=False)
class Elimination:
    """The first k of `ranking` are the path's model of size k. `bic` is sizes x outcomes."""

    ranking: list[str]
    bic: Array

    def best_size(self, criterion: Criterion) -> int:
        """Of equally good models, the smallest."""
        return len(self.ranking) - criterion.last_minimum(criterion.of(self.bic[::-1]))


def eliminate(outcomes: Sequence[Subsets], criterion: Criterion) -> Elimination:
    """Drop a term at a time, down to the forced ones. Of equal candidates, the last goes."""
    held, dropped = outcomes[0].full, []
    bic = [[outcome.bic(held) for outcome in outcomes]]
    while held:
        dropped.append(_weakest(outcomes, criterion, held))
        bic.append([outcome.bic_without(held, dropped[-1:])[0] for outcome in outcomes])
        held -= {dropped[-1]}
    return Elimination(dropped[::-1], np.array(bic[::-1]))


def _weakest(outcomes: Sequence[Subsets], criterion: Criterion, held: Terms) -> str:
    terms = outcomes[0].design.removable(held)
    if len(terms) == 1:
        return terms[0]
    # Each is candidates x outcomes.
    lower, likely, upper = np.stack([one.limits_without(held, terms) for one in outcomes], axis=2)

    def settle(candidates: Array, column: int) -> None:
        exact = outcomes[column].bic_without(held, [terms[index] for index in candidates])
        lower[candidates, column] = upper[candidates, column] = exact

    favourite = criterion.of(likely).argmin(axis=0, keepdims=True)
    for column in range(len(outcomes)):
        settle(favourite, column)
    to_beat = criterion.least(lower, upper)[favourite[0]] + criterion.tie
    for column in range(len(outcomes)):  # each outcome's exact values spare some fits of the next
        settle(np.flatnonzero(criterion.least(lower, upper) <= to_beat), column)
    return terms[criterion.last_minimum(criterion.least(lower, upper))]
