"""Kaplan-Meier curves of staying uncensored, one for each group of rows that shares one."""

from dataclasses import dataclass

import numpy as np

from bayesel.families.event_times import kaplan_meier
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


def weights_at(outcome: Outcome, horizon: float) -> Array:
    """The inverse chance that each row's state at the horizon is seen, or 0 if it is not.

    The rows share one Kaplan-Meier curve. All weights are 0 if censoring leaves nobody by then.
    """
    ended = (outcome.time <= horizon) & (outcome.y > 0)
    free, side = outcome.time > horizon, "right"
    if outcome.entry is not None:
        free &= outcome.entry < horizon
    closing = (outcome.time == horizon) & (outcome.y == 0)
    if outcome.weights @ closing > outcome.weights @ free:
        # The study closes at the horizon. A few stragglers must not stand for all survivors.
        free, side = free | closing, "left"
    if outcome.entry is not None:
        return _weights_after_entry(outcome, ended, free)
    censoring = Censoring.of(outcome)
    # At a tied time the events come first, so they are no longer at risk of censoring.
    exposed = censoring.censored + np.append(censoring.at_risk[1:], 0)
    curve = np.cumprod(np.append(1, 1 - censoring.censored / np.where(exposed, exposed, 1)))
    uncensored = curve[np.searchsorted(censoring.times, horizon, side)]  # type: ignore[call-overload]
    weights = np.zeros(len(outcome))
    if uncensored > 0:
        weights[free] = 1 / uncensored
        weights[ended] = 1 / curve[np.searchsorted(censoring.times, outcome.time[ended])]
    return weights


def _weights_after_entry(outcome: Outcome, ended: Array, free: Array) -> Array:
    """Those under observation at a time stand for all who survive to it, seen or not."""
    ended = ended & (outcome.weights > 0)
    times, exposed, curve = kaplan_meier(outcome, ended)
    position = np.searchsorted(times, outcome.time[ended])
    weights, survivors = np.zeros(len(outcome)), outcome.weights @ free
    if not curve[-1] and (survivors or not curve[-2]):
        # An event that empties an early risk set would end the curve, though later entrants prove
        # that some survived. One of them is counted in that set.
        deaths = np.bincount(position, outcome.weights[ended])
        exposed = exposed + (deaths >= exposed * (1 - 1e-9)) * outcome.weights[ended].mean()
        curve = np.cumprod(np.append(1, 1 - deaths / exposed))
    if survivors or not curve[-1]:
        weights[ended] = (curve[:-1] / exposed)[position]
        weights[free] = curve[-1] / (survivors or 1)
    return weights * outcome.weights.sum()
