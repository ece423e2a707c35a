"""Survival with a baseline hazard in a few pieces, for the reference model and projection.

A partial likelihood has no term per row. This one is a Poisson likelihood in each row's exposure
per interval, computed without expanding the rows. Exposure is measured on the clock of the hazard
without terms, so each piece has the shape that the data show. As with a partial likelihood, only
the order of the times matters. Each stratum has its own clock and pieces.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesel.families.base import ALL, Data, Members, Outcome, Pointwise, RowScore, Tensor
from bayesel.families.baseline import Blocks
from bayesel.families.censoring import CensoringCurves
from bayesel.families.event_times import EventTimes, exits
from bayesel.families.grams import SparseGrams
from bayesel.families.links import bounded_exp
from bayesel.families.partial import PartialLikelihood
from bayesel.families.products import Grams, spans
from bayesel.families.survival import Survival
from bayesel.runtime import Array

# Heavy tails smooth the noise between neighbouring log rates, yet let a real jump through.
STEP_DF, STEP_SCALE = 4, 0.5
MOST_INTERVALS = 14
# Strata share this many, as a fit's time grows with their square, but each may have three.
INTERVALS_OF_STRATA, LEAST_LIMIT = 42, 3


def intervals(null: PartialLikelihood) -> Blocks:
    """At quantiles of the events, closer together at both ends, where risk sets change fastest."""
    strata, found = null.event_times.split(np.bincount(null.time_of_death)), []
    most = np.clip(INTERVALS_OF_STRATA // len(strata), LEAST_LIMIT, MOST_INTERVALS)
    for deaths in strata:
        count = int(np.clip(np.sqrt(deaths.sum()) / 1.5, 2, most))
        levels = (1 - np.cos(np.pi * np.arange(1, count + 1) / count)) / 2
        positions = np.arange(len(deaths)).repeat(deaths)
        found.append(Blocks(np.unique(np.quantile(positions, levels, method="lower")) + 1))
    return Blocks.end_to_end(found)


@dataclass(frozen=True, eq=False)
class Timeline:
    """All that is learned from the training rows' times.

    The clock jumps at each of the `events`' times. `clock[k]` is its reading after k of them, and
    `discounted[k]` the same with each jump weighted by each censoring group's G. Under Efron's
    ties, a row that has its event at one of these times is `spared` a part of that jump.
    """

    events: EventTimes
    blocks: Blocks
    clock: Array
    discounted: Array
    spared: Array
    censoring: CensoringCurves

    @classmethod
    def of(cls, null: PartialLikelihood, censoring: CensoringCurves) -> "Timeline":
        jumps, spared = null.null_jumps()
        weighted = jumps[:, None] * censoring.before(null.times)
        discounted = np.vstack([np.zeros(weighted.shape[1]), weighted.cumsum(axis=0)])
        clock = np.append(0, jumps.cumsum())
        return cls(null.event_times, intervals(null), clock, discounted, spared, censoring)

    @property
    def times(self) -> Array:
        return self.events.times

    def interval(self, outcome: Outcome) -> Array:
        """The interval in which each row leaves, or -1 if its stratum has none."""
        strata = self.events.strata[self.blocks.ends - 1]
        own = np.zeros(len(outcome), int) if outcome.stratum is None else outcome.stratum
        reached = np.searchsorted(self.events.points[self.blocks.ends - 1], exits(outcome))
        interval = np.minimum(reached, np.searchsorted(strata, own, side="right") - 1)
        return np.where(strata[interval] == own, interval, -1)

    @property
    def widths(self) -> Array:
        return np.diff(self.clock[self.blocks.ends], prepend=0)

    def exposure(self, outcome: Outcome) -> Array:
        """Rows x intervals, in units of each interval's width."""
        passed = self.events.passed(outcome)
        is_tied = (self.events.points[passed - 1] == exits(outcome)) & (outcome.y == 1)
        reading = self.clock[passed] - is_tied * self.spared[passed - 1]
        edges = np.append(0, self.blocks.ends)
        readings = np.minimum(reading[:, None], self.clock[edges])
        if outcome.is_windowed:
            readings = np.maximum(readings, self.clock[self.events.entered(outcome), None])
        exposure = np.diff(readings, axis=1)
        if (competing := outcome.y == 2).any():
            rows = outcome.take(competing)
            since = np.maximum(edges, passed[competing, None])
            after = np.diff(self.discounted[since, self.censoring.group(rows)[:, None]], axis=1)
            exposure[competing] += after * self.censoring.competing_weights(rows)[:, None]
        return exposure / self.widths


class PiecewiseExponential(Pointwise):
    """The base is the log of the hazard that accrues in each interval."""

    grams: Grams

    def __init__(self, family: Survival, outcome: Outcome, timeline: Timeline) -> None:
        super().__init__(family, outcome)
        self.survival, self.timeline = family, timeline
        self.n_base, self.widths = len(timeline.blocks.ends), timeline.widths
        interval = timeline.interval(outcome)
        # A held-out row whose stratum had no event in training says nothing of the slopes.
        self.died, self.interval = 1.0 * (outcome.y == 1) * (interval >= 0), interval.clip(0)
        # 0 for an interval that opens a later stratum, and so is not smoothed toward the last.
        self.follows = np.ones(self.n_base)
        self.follows[list(timeline.blocks.breaks)] = 0
        self.exposure = timeline.exposure(outcome)
        self.weighted_exposure = self.exposure * self.weights.T

    @classmethod
    def learn(
        cls, null: PartialLikelihood, outcome: Outcome, censored_after_competing: bool = True
    ) -> "PiecewiseExponential":
        # Where nobody counts as censored, G is 1.
        seen = outcome if censored_after_competing else replace(outcome, y=np.ones(len(outcome)))
        timeline = Timeline.of(null, CensoringCurves.of(seen))
        jumps = np.diff(timeline.clock)
        fitted = null.survival.with_blocks(outcome, timeline.times, timeline.blocks, jumps)
        return cls(fitted, outcome, timeline)

    def on(self, matrix: Array) -> Self:
        bound = super().on(matrix)
        bound.grams = SparseGrams(matrix)
        return bound

    def held_out(self, outcome: Outcome) -> "PiecewiseExponential":
        return PiecewiseExponential(self.survival, outcome, self.timeline)

    def events(self) -> Array:
        return np.bincount(self.interval, self.weights[0] * self.died, self.n_base)

    def rough_base(self) -> Array:
        return np.log((self.events() + 0.01) / self.weighted_exposure.sum(axis=0))[None]

    def _expected(self, eta: Array, hazard: Array, rows: slice = ALL) -> tuple[Array, Array]:
        """Expected events by interval, and by row."""
        risk, exposure = bounded_exp(eta), self.weighted_exposure[rows]
        by_interval = hazard * (risk @ exposure)
        risk *= hazard @ exposure.T
        return by_interval, risk

    def row_score(self, eta: Array, base: Array, members: Members = ALL) -> RowScore:
        by_interval, by_row = self._expected(eta, bounded_exp(base))
        return -by_interval.sum(axis=1), -by_interval, -by_row

    def statistics(self, eta: Array, base: Array) -> Array:
        return self._summed(lambda rows: eta[:, rows, 0], base)

    def _summed(self, eta_of: Callable[[slice], Array], base: Array) -> Array:
        """The statistics, added up over runs of rows that stay in the processor's cache."""
        hazard, total = bounded_exp(base), np.zeros((len(base), self.n_base + self.matrix.shape[1]))
        for rows in spans(len(self.matrix), len(base), least=128):
            by_interval, by_row = self._expected(eta_of(rows), hazard, rows)
            total[:, : self.n_base] += by_interval
            total[:, self.n_base :] += by_row @ self.matrix[rows]
        return total

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        if self.target is None:
            target = np.append(self.events(), (self.weights[0] * self.died) @ self.matrix)
        else:
            target = self.target[members]
        base, slopes = theta[:, : self.n_base], theta[:, self.n_base :]
        expected = self._summed(lambda rows: slopes @ self.matrix[rows].T, base)
        return np.vecdot(target, theta) - expected[:, : self.n_base].sum(axis=1), target - expected

    def information(self, theta: Array, members: Members = ALL) -> Array:
        size = self.n_base
        eta, base = self.eta(theta)[..., 0], theta[:, :size]
        by_interval, by_row = self._expected(eta, bounded_exp(base))
        information = np.zeros((len(theta), theta.shape[1], theta.shape[1]))
        information[:, range(size), range(size)] = by_interval
        information[:, size:, size:] = self.grams(by_row)
        for matrix, risk, hazard in zip(
            information, bounded_exp(eta), bounded_exp(base), strict=True
        ):
            cross = hazard[:, None] * ((self.weighted_exposure.T * risk) @ self.matrix)
            matrix[:size, size:], matrix[size:, :size] = cross, cross.T
        return information

    def self_concordance(self, inverse_factor: Array) -> Array:
        by_interval = np.linalg.norm(inverse_factor[:, :, : self.n_base], axis=1).max(axis=1)
        return by_interval + self.grams.longest_row(inverse_factor[:, :, self.n_base :])

    def log_density(self, eta: Array, base: Array) -> Array:
        log_rate = (base - np.log(self.widths))[:, self.interval] + eta[..., 0]
        accrued = bounded_exp(base) @ self.exposure.T
        return self.died * log_rate - bounded_exp(eta[..., 0]) * accrued

    def base_prior(self, base: Array, start: Array) -> tuple[Array, Array]:
        density, gradient = super().base_prior(base, start)
        rates = base - np.log(self.widths)
        steps = (rates[:, 1:] - rates[:, :-1]) * self.follows[1:]
        spread = STEP_DF * STEP_SCALE**2 + steps**2
        pull = (STEP_DF + 1) * steps / spread
        gradient[:, 1:] -= pull
        gradient[:, :-1] += pull
        return density - (STEP_DF + 1) / 2 * np.log(spread).sum(axis=1), gradient

    def twin_data(self) -> dict[str, Array]:
        return {
            "died": self.died * self.weights[0],
            "events": self.events(),
            "exposure": self.weighted_exposure.T,
            "log_widths": np.log(self.widths),
            "follows": self.follows,
        }

    def pymc_outcome(self, eta: Tensor, base: Tensor) -> tuple[Tensor, Array]:
        """Whether the row had its event. A draw is a count of events over the same exposure."""
        from bayesel.families.twins import pm, pt

        log_rate = (base - np.log(self.widths))[self.interval] + eta[:, 0]
        accrued = pt.exp(eta[:, 0]) * pt.dot(self.exposure, pt.exp(base))
        return pm.CustomDist.dist(
            log_rate,
            accrued,
            dist=lambda log_rate, accrued, size: pm.Poisson.dist(accrued, size=size),
            logp=lambda died, log_rate, accrued: died * log_rate - accrued,
            class_name="PiecewiseExponential",
        ), self.died.astype(int)

    @staticmethod
    def twin(data: Data, slopes: Tensor) -> tuple[Tensor, Tensor]:
        from bayesel.families.twins import INTERCEPT_SD, pm, product, pt

        base = data["start"] + pm.Normal("hazard", 0, INTERCEPT_SD, dims="start")
        rates = base - data["log_widths"]
        steps = pm.StudentT.dist(nu=STEP_DF, sigma=STEP_SCALE)
        changes = (rates[1:] - rates[:-1]) * data["follows"][1:]
        pm.Potential("smoothness", pm.logp(steps, changes).sum())
        eta = product(slopes, data["columns"])
        expected = pt.exp(eta) * product(pt.exp(base), data["exposure"])
        return base, pt.sum(data["events"] * base) + pt.sum(data["died"] * eta - expected)
