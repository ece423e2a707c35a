"""The partial likelihood of Cox and of Fine and Gray, in time linear in the rows.

Rows are sorted by time, so the sum over a risk set is a cumulative sum from the end. A row with
a competing event at s stays at risk at t > s with weight G(t-) / G(s-). That weight has a factor
per row and a factor per time, so those rows add a cumulative sum from the start.
"""

from typing import Self

import numpy as np

from bayesel.families.base import Outcome
from bayesel.families.likelihood import ALL, Likelihood, Members
from bayesel.families.products import longest_row
from bayesel.families.risk_sets import add_rows, risk_sums, running_sums, sums_between, thin
from bayesel.families.survival import Censoring, Survival
from bayesel.runtime import Array


class PartialLikelihood(Likelihood):
    """Weights count as repeated rows. Efron's correction needs whole numbers of them."""

    n_base = 0
    sorted_matrix: Array

    def __init__(self, family: Survival, outcome: Outcome, efron: bool = False) -> None:
        self.order = np.argsort(outcome.time, kind="stable")
        rows = self.rows = outcome.take(self.order)
        self.died = np.flatnonzero(rows.y == 1)
        self.event_weights = rows.weights * (rows.y == 1)
        times, self.time_of_death = np.unique(rows.time[self.died], return_inverse=True)
        self.events = np.bincount(self.time_of_death, rows.weights[self.died], len(times))
        super().__init__(family.with_baseline(outcome, times, self.events), outcome)
        self.times = times
        self.first = np.searchsorted(rows.time, times)
        self.passed = np.searchsorted(times, rows.time, side="right")
        self.censoring = Censoring.of(rows)
        self.uncensored = self.censoring.before(times)
        self.lingering = (rows.y == 2) / self.censoring.before(rows.time)
        self.ones = np.ones((len(rows), 1))
        # Efron takes tied events one at a time, each from a risk set thinned by `fraction`.
        whole = bool((rows.weights % 1 == 0).all())
        tied = self.events if whole else np.bincount(self.time_of_death, minlength=len(times))
        steps = tied.astype(int) if efron else np.ones(len(times), int)
        self.step_time = np.repeat(np.arange(len(times)), steps)
        rank = np.arange(steps.sum()) - (steps.cumsum() - steps)[self.step_time]
        self.fraction = rank / steps[self.step_time]
        self.step_weight = (self.events / steps)[self.step_time]
        self.thins = bool(self.fraction.any())

    def on(self, matrix: Array) -> Self:
        bound = super().on(matrix)
        bound.sorted_matrix = matrix.take(self.order, axis=0)
        return bound

    def rough_base(self) -> Array:
        return np.empty((1, 0))

    def _step_sums(self, values: Array, risk: Array) -> Array:
        sums = risk_sums(values, risk, self.first, self.lingering, self.uncensored)
        if not self.thins:
            return sums
        sums = sums.take(self.step_time, axis=0)
        thin(sums, values, risk, self.died, self.time_of_death, self.step_time, self.fraction)
        return sums

    def _by_time(self, per_step: Array) -> Array:
        return np.bincount(self.step_time, per_step, len(self.times))

    def _rows_by_time(self, per_step: Array, factors: Array) -> Array:
        ends = np.searchsorted(self.step_time, np.arange(len(self.times)), side="right")
        return sums_between(per_step, factors, ends)

    def _exposed(self, increments: Array) -> Array:
        """For each row, the sum of `increments` over the event times, weighted by its presence."""
        so_far, to_come = self._split_sums(increments[:, None])
        return so_far[:, 0][self.passed] + to_come[:, 0][self.passed] * self.lingering

    def _split_sums(self, increments: Array) -> tuple[Array, Array]:
        """Row k: the sum over the first k event times, and over the others weighted by G."""
        discounted = increments[::-1] * self.uncensored[::-1, None]
        return running_sums(increments), running_sums(discounted)[::-1]

    def _state(self, slopes: Array) -> tuple[Array, float, Array, Array, Array]:
        """Linear predictors less their maximum, that maximum, risks, totals, expected events."""
        eta = self.sorted_matrix @ slopes
        top = float(eta.max())
        eta -= top
        risk = self.rows.weights * np.exp(np.maximum(eta, -600))
        totals = self._step_sums(self.ones, risk)[:, 0]
        hazard = self._exposed(self._by_time(self.step_weight / totals))
        if self.thins:
            spared = self._by_time(self.step_weight * self.fraction / totals)
            hazard[self.died] -= spared[self.time_of_death]
        return eta, top, risk, totals, risk * hazard

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        values, gradients = np.empty(len(theta)), np.empty_like(theta)
        for index, slopes in enumerate(theta):
            eta, _, _, totals, expected = self._state(slopes)
            values[index] = self.event_weights @ eta - self.step_weight @ np.log(totals)
            gradients[index] = (self.event_weights - expected) @ self.sorted_matrix
        return values, gradients

    def information(self, theta: Array, members: Members = ALL) -> Array:
        matrices = []
        for slopes in theta:
            _, _, risk, totals, expected = self._state(slopes)
            scaled = self.sorted_matrix * np.sqrt(np.maximum(expected, 0))[:, None]
            means = self._step_sums(self.sorted_matrix, risk)
            means *= (np.sqrt(self.step_weight) / totals)[:, None]
            matrices.append(scaled.T @ scaled - means.T @ means)
        return np.array(matrices)

    def reach(self, whitener: Array) -> Array:
        # Curvature moves with the range of the linear predictor, hence the factor 2.
        return 2 * longest_row(self.sorted_matrix, whitener)

    def saturated(self) -> float:
        remaining = self.events[self.step_time] * (1 - self.fraction)
        return float(-self.step_weight @ np.log(remaining))

    def base(self, theta: Array) -> Array:
        states = map(self._state, theta)
        return np.array([np.log(self._by_time(self.step_weight / s[3])) - s[1] for s in states])

    def base_jacobian(self, theta: Array) -> Array:
        _, _, risk, totals, _ = self._state(theta[0])
        shares = self.step_weight / totals
        sums = self._step_sums(self.sorted_matrix, risk)
        return self._rows_by_time(sums, -shares / totals / self._by_time(shares)[self.step_time])

    def robust_meat(self, theta: Array) -> Array | None:
        return self._meat(self._residuals(theta)[0]) if self.rows.sampled else None

    def _meat(self, influence: Array) -> Array:
        """A survey weight scales one row's influence. Any other weight counts its copies."""
        weights = self.rows.weights
        influence *= (weights if self.rows.sampled else np.sqrt(weights))[:, None]
        return influence.T @ influence

    def _residuals(self, theta: Array) -> tuple[Array, Array, Array, Array]:
        """How the score moves with each row's weight, while G is held fixed.

        Also the risks, and from each event time on the sums of G times the hazard, and of that
        times the risk set's mean.
        """
        matrix, rows, passed = self.sorted_matrix, self.rows, self.passed
        _, _, risk, totals, expected = self._state(theta[0])
        sums, jumps = self._step_sums(matrix, risk), self.step_weight / totals
        died, own_risk = 1.0 * (rows.y == 1), risk / rows.weights
        residuals = matrix * (died - expected / rows.weights)[:, None]
        means = self._rows_by_time(sums, jumps / self.events[self.step_time])
        add_rows(residuals, -died, means, passed - 1)
        means_before, means_after = self._split_sums(self._rows_by_time(sums, jumps / totals))
        add_rows(residuals, own_risk, means_before, passed)
        add_rows(residuals, own_risk * self.lingering, means_after, passed)
        if self.thins:
            spared = self._rows_by_time(sums, self.fraction * jumps / totals)
            add_rows(residuals, -died * own_risk, spared, passed - 1)
        return residuals, risk, self._split_sums(self._by_time(jumps)[:, None])[1], means_after


class SubdistributionLikelihood(PartialLikelihood):
    """Fine and Gray's weighted version, whose variance must allow for G being estimated."""

    def robust_meat(self, theta: Array) -> Array:
        matrix, rows, censoring = self.sorted_matrix, self.rows, self.censoring
        influence, risk, hazard_after, means_after = self._residuals(theta)
        # What a censoring at u does to the score, through the weights of the rows whose
        # competing event came before u, at the event times from u on.
        happened = censoring.censored > 0
        at, at_risk = censoring.times[happened], censoring.at_risk[happened]
        earlier, later = np.searchsorted(rows.time, at), np.searchsorted(self.times, at)
        lingering = risk * self.lingering
        effect = running_sums(sums_between(matrix, lingering, earlier))[1:] * hazard_after[later]
        effect -= np.append(0, lingering.cumsum())[earlier, None] * means_after[later]
        effect /= at_risk[:, None]
        compensator = running_sums(effect * (censoring.censored[happened] / at_risk)[:, None])
        seen = np.searchsorted(at, rows.time, side="right")
        add_rows(influence, -self.ones[:, 0], compensator, seen)
        add_rows(influence, 1.0 * (rows.y == 0), effect, seen - 1)
        return self._meat(influence)
