"""Survival with a piecewise-constant baseline hazard, for the reference model and projection.

A partial likelihood has no term per row. This one is a Poisson likelihood in each row's exposure
per interval, computed without expanding the rows.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import digamma

from bayesel.families.base import Outcome
from bayesel.families.likelihood import ALL, Members, Pointwise
from bayesel.families.links import bounded_exp
from bayesel.families.products import longest_row, weighted_grams
from bayesel.families.survival import Censoring, Survival
from bayesel.runtime import Array

MOST_INTERVALS = 14


def interval_ends(outcome: Outcome) -> Array:
    """Event-time quantiles, closer together at both ends, where a hazard changes fastest."""
    times, last = outcome.time[outcome.y == 1], outcome.time.max()
    count = int(np.clip(np.sqrt(len(times)) / 1.5, 2, MOST_INTERVALS))
    levels = (1 - np.cos(np.pi * np.arange(1, count) / count)) / 2
    inner = np.unique(np.quantile(times, levels, method="lower"))
    # Events at time 0 get an interval of their own.
    return np.union1d(inner[inner < times.max()], [last, 0] if times.min() == 0 else [last])


@dataclass(frozen=True, eq=False)
class Timeline:
    """All that is learned from the training rows' times.

    Tied events fell somewhere since the time recorded before theirs. Those at each of `tied` are
    moved `earlier`, by the amount that gives Efron's hazard in the model without terms. Time 0
    stands for a span as long as the first positive time.
    """

    ends: Array
    widths: Array
    censoring: Censoring
    tied: Array
    earlier: Array

    @classmethod
    def of(cls, outcome: Outcome, spread_ties: bool, linger_fully: bool) -> "Timeline":
        ends = interval_ends(outcome)
        times, position = np.unique(outcome.time, return_inverse=True)
        origin = -times[1] if ends[0] == 0 else 0
        # Survey weights are no count of events, but tied rows are.
        counts = np.ones(len(outcome)) if outcome.sampled else outcome.weights
        events = np.maximum(np.bincount(position, counts * (outcome.y == 1)), 1)
        leaving = np.bincount(position, counts * (outcome.y != 2))
        at_risk = np.maximum(counts.sum() - leaving.cumsum() + leaving, events)
        efron_hazard = digamma(at_risk + 1) - digamma(at_risk - events + 1)
        share = (at_risk / events - 1 / efron_hazard) * (events > 1) * spread_ties
        # Under Wolbers' approximation nobody is censored after a competing event: G is 1.
        observed = replace(outcome, y=np.ones(len(outcome))) if linger_fully else outcome
        earlier = share * np.diff(times, prepend=origin)
        return cls(ends, np.diff(ends, prepend=origin), Censoring.of(observed), times, earlier)

    def exposure(self, outcome: Outcome) -> Array:
        """Rows x intervals, in units of each interval's width."""
        nearest = np.minimum(np.searchsorted(self.tied, outcome.time), len(self.tied) - 1)
        is_tied = (self.tied[nearest] == outcome.time) & (outcome.y == 1)
        time = (outcome.time - is_tied * self.earlier[nearest])[:, None]
        starts = self.ends - self.widths
        # The last hazard carries on, for a held-out row that outlives every training row.
        exposure = np.clip(time - starts, 0, np.append(self.widths[:-1], np.inf))
        competing = outcome.y == 2
        since, area = time[competing], self.censoring.integral
        after = area(np.maximum(self.ends, since)) - area(np.maximum(starts, since))
        exposure[competing] += after / np.maximum(self.censoring.before(since), 1e-12)
        return exposure / self.widths


class PiecewiseExponential(Pointwise):
    """The base is the log of the hazard that accrues in each interval."""

    def __init__(self, family: Survival, outcome: Outcome, timeline: Timeline) -> None:
        super().__init__(family, outcome)
        self.survival, self.timeline = family, timeline
        self.n_base, self.widths = len(timeline.ends), timeline.widths
        self.died = (outcome.y == 1).astype(float)
        self.interval = np.minimum(np.searchsorted(timeline.ends, outcome.time), self.n_base - 1)
        self.exposure = timeline.exposure(outcome)
        self.weighted_exposure = self.exposure * self.weights.T

    @classmethod
    def learn(
        cls,
        family: Survival,
        outcome: Outcome,
        spread_ties: bool = True,
        linger_fully: bool = False,
    ) -> "PiecewiseExponential":
        timeline = Timeline.of(outcome, spread_ties, linger_fully)
        return cls(family.with_baseline(outcome, timeline.ends), outcome, timeline)

    def held_out(self, outcome: Outcome) -> "PiecewiseExponential":
        return PiecewiseExponential(self.survival, outcome, self.timeline)

    def events(self) -> Array:
        return np.bincount(self.interval, self.weights[0] * self.died, self.n_base)

    def rough_base(self) -> Array:
        return np.log((self.events() + 0.01) / self.weighted_exposure.sum(axis=0))[None]

    def _expected(self, eta: Array, base: Array) -> tuple[Array, Array]:
        """Expected events by interval, and by row."""
        risk, hazard = bounded_exp(eta), bounded_exp(base)
        by_interval = hazard * (risk @ self.weighted_exposure)
        risk *= hazard @ self.weighted_exposure.T
        return by_interval, risk

    def statistics(self, eta: Array, base: Array) -> Array:
        by_interval, by_row = self._expected(eta[..., 0], base)
        return np.hstack([by_interval, by_row @ self.matrix])

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        if self.target is None:
            target = np.append(self.events(), (self.weights[0] * self.died) @ self.matrix)
        else:
            target = self.target[members]
        expected = self.statistics(self.eta(theta), theta[:, : self.n_base])
        return np.vecdot(target, theta) - expected[:, : self.n_base].sum(axis=1), target - expected

    def information(self, theta: Array, members: Members = ALL) -> Array:
        size = self.n_base
        eta, base = self.eta(theta)[..., 0], theta[:, :size]
        by_interval, by_row = self._expected(eta, base)
        information = np.zeros((len(theta), theta.shape[1], theta.shape[1]))
        information[:, range(size), range(size)] = by_interval
        information[:, size:, size:] = weighted_grams(self.matrix, by_row)
        for matrix, risk, hazard in zip(
            information, bounded_exp(eta), bounded_exp(base), strict=True
        ):
            cross = hazard[:, None] * ((self.weighted_exposure.T * risk) @ self.matrix)
            matrix[:size, size:], matrix[size:, :size] = cross, cross.T
        return information

    def reach(self, whitener: Array) -> Array:
        by_interval = np.linalg.norm(whitener[:, :, : self.n_base], axis=1).max(axis=1)
        return by_interval + longest_row(self.matrix, whitener[:, :, self.n_base :])

    def log_density(self, eta: Array, base: Array) -> Array:
        log_rate = (base - np.log(self.widths))[:, self.interval] + eta[..., 0]
        accrued = bounded_exp(base) @ self.exposure.T
        return self.died * log_rate - bounded_exp(eta[..., 0]) * accrued
