"""Kaplan-Meier curves of staying uncensored, one for each group of rows that shares one."""

from dataclasses import dataclass

import numpy as np

from bayesel.families.outcome import Outcome
from bayesel.runtime import Array


@dataclass(frozen=True, eq=False)
class Censoring:
    """The Kaplan-Meier curve G of staying uncensored. At a tie, every row is still at risk."""

    times: Array
    censored: Array
    at_risk: Array
    curve: Array

    @classmethod
    def of(cls, outcome: Outcome) -> "Censoring":
        times, position = np.unique(outcome.time, return_inverse=True)
        censored = np.bincount(position, outcome.weights * (outcome.y == 0))
        at_risk = np.bincount(position, outcome.weights)[::-1].cumsum()[::-1]
        return cls(times, censored, at_risk, np.cumprod(np.append(1, 1 - censored / at_risk)))

    def before(self, times: Array) -> Array:
        """G just before each time."""
        return self.curve[np.searchsorted(self.times, times)]


@dataclass(frozen=True, eq=False)
class CensoringCurves:
    """A curve for each of the `codes` in `Outcome.censoring`."""

    codes: Array
    curves: list[Censoring]

    @classmethod
    def of(cls, outcome: Outcome) -> "CensoringCurves":
        codes = np.unique(outcome.censoring)
        return cls(codes, [Censoring.of(outcome.take(outcome.censoring == code)) for code in codes])

    def group(self, outcome: Outcome) -> Array:
        """Each row's curve. Codes are in order of follow-up, so a new one takes its neighbour's."""
        return np.minimum(np.searchsorted(self.codes, outcome.censoring), len(self.codes) - 1)

    def before(self, times: Array) -> Array:
        """Times x groups: G just before each time."""
        return np.column_stack([curve.before(times) for curve in self.curves])

    def competing_weights(self, outcome: Outcome) -> Array:
        """1 / G(s-) for a row with a competing event at s, and 0 for any other row."""
        uncensored = self.before(outcome.time)[np.arange(len(outcome)), self.group(outcome)]
        return (outcome.y == 2) / np.maximum(uncensored, 1e-12)
