"""The partial likelihood of Cox and of Fine and Gray, in time linear in the rows.

Rows are sorted by time, so the sum over a risk set is a cumulative sum from the end. A row with
a competing event at s stays at risk at t > s with weight G(t-) / G(s-). That weight has a factor
per row and a factor per time, so those rows add a cumulative sum from the start: one for each
censoring group, which has its own G.

With delayed entry or strata, each row is at risk over a window of the event times instead.
"""

from copy import copy
from typing import Self

import numpy as np

from bayesel.families.base import ALL, Family, Likelihood, Members, Outcome, RowDensity
from bayesel.families.baseline import Blocks
from bayesel.families.censoring import CensoringCurves
from bayesel.families.event_times import EventTimes, exits
from bayesel.families.links import bounded_exp
from bayesel.families.products import longest_row
from bayesel.families.risk_sets import add_rows, risk_sums, running_sums, sums_between, thin
from bayesel.families.survival import Survival
from bayesel.runtime import Array

# The baseline's sandwich variance is found each time that Breslow's has grown by this factor.
SANDWICH_GROWTH = 1.15


class PartialLikelihood(Likelihood):
    """Weights count as repeated rows. Efron's correction needs whole numbers of them."""

    n_base = 0
    sorted_matrix: Array

    def __init__(self, family: Survival, outcome: Outcome, efron: bool = False) -> None:
        self.order = np.argsort(exits(outcome), kind="stable")
        rows = self.rows = outcome.take(self.order)
        self.died = np.flatnonzero(rows.y == 1)
        self.event_weights = rows.weights * (rows.y == 1)
        self.event_times = EventTimes.of(rows)
        times, self.passed = self.event_times.times, self.event_times.passed(rows)
        self.time_of_death = self.passed[self.died] - 1
        self.events = np.bincount(self.time_of_death, rows.weights[self.died], len(times))
        super().__init__(family.with_jumps(outcome, times, self.events), outcome)
        self.survival, self.times = family, times
        self.first = np.searchsorted(exits(rows), self.event_times.points)
        self.windows = self.event_times.windows(rows) if rows.is_windowed else None
        self.competing = np.flatnonzero(rows.y == 2)
        if len(self.competing):
            self.censoring = CensoringCurves.of(rows)
            self.group, self.uncensored = self.censoring.group(rows), self.censoring.before(times)
            self.fine_gray_weights = self.censoring.competing_weights(rows)
        else:  # no weight depends on G
            self.group, self.uncensored = np.zeros(len(rows), int), np.ones((len(times), 0))
            self.fine_gray_weights = np.zeros(len(rows))
        self.ones = np.ones((len(rows), 1))
        # Efron takes tied events one at a time, each from a risk set thinned by `fraction`.
        whole = not rows.sampled and bool((rows.weights % 1 == 0).all())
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
        if self.windows is not None:
            sums = self.windows.over_rows(values, risk)
        else:
            sums = risk_sums(
                values, risk, self.first, self.fine_gray_weights, self.group, self.uncensored
            )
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
        if self.windows is not None:
            return self.windows.over_times(increments[:, None])[:, 0]
        exposed = running_sums(increments[:, None])[:, 0][self.passed]
        if len(late := self.competing):
            to_come = _sums_from(increments[:, None] * self.uncensored)
            exposed[late] += (
                to_come[self.passed[late], self.group[late]] * self.fine_gray_weights[late]
            )
        return exposed

    def _jumps(self, totals: Array) -> Array:
        return self._by_time(self.step_weight / totals)

    def _spared(self, totals: Array) -> Array:
        return self._by_time(self.step_weight * self.fraction / totals)

    def _state(self, slopes: Array) -> tuple[Array, float, Array, Array, Array]:
        """Linear predictors less their maximum, that maximum, risks, totals, expected events."""
        eta = self.sorted_matrix @ slopes
        top = float(eta.max())
        eta -= top
        risk = self.rows.weights * np.exp(np.maximum(eta, -600))
        totals = self._step_sums(self.ones, risk)[:, 0]
        hazard = self._exposed(self._jumps(totals))
        if self.thins:
            hazard[self.died] -= self._spared(totals)[self.time_of_death]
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

    def weighted_by_time(self, factors: Array) -> Self:
        """With each event time's term multiplied by a factor, which must not be negative.

        That makes the score and information those of slopes that vary with time as the factors do.
        """
        weighted = copy(self)
        weighted.step_weight = self.step_weight * factors[self.step_time]
        weighted.event_weights = self.event_weights * factors[self.passed - 1]
        return weighted

    def self_concordance(self, inverse_factor: Array) -> Array:
        # Curvature moves with the range of the linear predictor, hence the factor 2.
        return 2 * longest_row(self.sorted_matrix, inverse_factor)

    def saturated(self) -> float:
        remaining = self.events[self.step_time] * (1 - self.fraction)
        return float(-self.step_weight @ np.log(remaining))

    def base(self, theta: Array) -> Array:
        eta = self.sorted_matrix @ theta.T
        top = eta.max(axis=0)
        totals = self._step_sums(np.exp(np.maximum(eta - top, -600)), self.rows.weights)
        return (np.log(self._rows_by_time(1 / totals, self.step_weight)) - top).T

    def base_jacobian(self, theta: Array) -> Array:
        _, _, risk, totals, _ = self._state(theta[0])
        shares = self.step_weight / totals
        sums = self._step_sums(self.sorted_matrix, risk)
        moves = self._rows_by_time(sums, -shares / totals / self._by_time(shares)[self.step_time])
        if not self.rows.needs_sandwich:
            return moves
        # The baseline's own error then goes with the slopes' too.
        blocks = self.blocks(SANDWICH_GROWTH)
        along = self._regressed(theta, self._baseline_influence(theta, blocks))[0]
        by_block = blocks.increments(along) / blocks.sums(np.exp(self.base(theta)[0]))
        return moves + blocks.spread(by_block).T

    def expected_events(self, theta: Array) -> Array:
        """Of one patient in each row, in the outcome's own order."""
        expected = np.empty(len(self.order))
        expected[self.order] = np.maximum(self._state(theta[0])[4], 0) / self.rows.weights
        return expected

    def row_density(self, theta: Array, dispersion: Array) -> RowDensity:
        """Given Breslow's baseline at these slopes."""
        expected, fitted = self.expected_events(theta), self.matrix @ theta[0]

        def density(rows: Array, eta: Array) -> Array:
            moves = eta[..., 0] - fitted[rows]
            return (self.outcome.y[rows] == 1) * moves - expected[rows] * bounded_exp(moves)

        return density

    def null_jumps(self) -> tuple[Array, Array]:
        """The hazard's jumps without terms, and the part of each that Efron spares its events."""
        totals = self._step_sums(self.ones, self.rows.weights)[:, 0]
        return self._jumps(totals), self._spared(totals)

    def blocks(self, growth: float) -> Blocks:
        """Runs of event times, which depend on the outcome alone."""
        jumps, split, strata = self.null_jumps()[0], self.event_times.split, []
        for own, events in zip(split(jumps), split(self.events), strict=True):
            ends = Blocks.by_variance(own**2 / events, growth).ends
            if self.rows.entry is not None:
                # The first risk sets are the smallest, so the variance may hardly grow after them.
                ends = np.union1d(ends, Blocks.by_variance(own, growth).ends)
            strata.append(Blocks(ends))
        return Blocks.end_to_end(strata)

    def block_variances(self, theta: Array, blocks: Blocks, given_slopes: bool = False) -> Array:
        """What each block adds to the variance of the cumulative baseline at fixed slopes.

        For independent rows this is Breslow's. Otherwise it comes from each patient's influence,
        `given_slopes` less the part that goes with their influence on the slopes.
        """
        variances = self._breslow_variances(theta, blocks)
        if not self.rows.needs_sandwich:
            return variances
        influence = self._baseline_influence(theta, blocks)
        if given_slopes:
            influence = self._regressed(theta, influence)[1]
        # An estimated variance can fall with time, which a sum of increments cannot.
        strata = (np.diag(self.rows.meat(own)) for own in blocks.split(influence))
        total = np.concatenate([np.maximum.accumulate(own) for own in strata])
        # Few clusters leave it unsure, which the variance of a t distribution allows for.
        units = max(self.rows.independent_units, 4)
        total *= (units - 1) / (units - 3)
        return np.maximum(blocks.increments(total), 1e-6 * variances)

    def _breslow_variances(self, theta: Array, blocks: Blocks) -> Array:
        return blocks.sums(np.exp(2 * self.base(theta)[0]) / self.events)

    def _baseline_influence(self, theta: Array, blocks: Blocks) -> Array:
        """Sorted rows x blocks: how the baseline up to each block's end moves with each weight."""
        _, top, risk, totals, _ = self._state(theta[0])
        jumps, own_risk = self._jumps(totals), risk / self.rows.weights
        influence = np.empty((len(risk), len(blocks.ends)))
        strata = self.event_times.strata
        for index, end in enumerate(blocks.ends):
            is_counted = (np.arange(len(jumps)) < end) & (strata == strata[end - 1])
            per_event = jumps / self.events * is_counted
            influence[:, index] = -own_risk * self._exposed(per_event * jumps)
            influence[self.died, index] += per_event[self.time_of_death]
        return influence * np.exp(-top)

    def _regressed(self, theta: Array, influence: Array) -> tuple[Array, Array]:
        """Slopes x blocks: the baseline's errors regressed on the slopes'. Then what is left.

        The two are independent for independent rows, but not under clusters or sampling weights.
        """
        on_score, information = self.influence(theta), self.information(theta)[0]
        scores, baselines = self.rows.by_unit(on_score), self.rows.by_unit(influence)
        meat = scores.T @ scores
        # A ridge of one patient for each slope keeps the regression from fitting noise.
        ridge = (
            np.trace(np.linalg.pinv(information, hermitian=True) @ meat)
            / self.rows.independent_units
        )
        inverse = np.linalg.pinv(meat + ridge * information, 1e-9, hermitian=True)
        coefficients = inverse @ scores.T @ baselines
        return information @ coefficients, influence - on_score @ coefficients

    def fitted_family(self, theta: Array) -> Family:
        """With each time's events counted as the independent events that they are worth."""
        if not self.rows.needs_sandwich:
            return self.family
        blocks = self.blocks(SANDWICH_GROWTH)
        independent = self._breslow_variances(theta, blocks)
        worth = blocks.spread(independent / self.block_variances(theta, blocks, given_slopes=True))
        return self.survival.with_jumps(self.outcome, self.times, self.events * worth)

    def robust_meat(self, theta: Array) -> Array | None:
        return self.rows.meat(self.influence(theta)) if self.rows.needs_sandwich else None

    def influence(self, theta: Array) -> Array:
        """Sorted rows x slopes: how the score moves with each row's weight."""
        matrix, rows, passed = self.sorted_matrix, self.rows, self.passed
        _, _, risk, totals, expected = self._state(theta[0])
        sums, jumps = self._step_sums(matrix, risk), self.step_weight / totals
        died, own_risk = 1.0 * (rows.y == 1), risk / rows.weights
        residuals = matrix * ((self.event_weights - expected) / rows.weights)[:, None]
        means = self._rows_by_time(sums, jumps / self.events[self.step_time])
        add_rows(residuals, -died, means, passed - 1)
        weighted_means = self._rows_by_time(sums, jumps / totals)
        if self.windows is not None:
            residuals += own_risk[:, None] * self.windows.over_times(weighted_means)
        else:
            add_rows(residuals, own_risk, running_sums(weighted_means), passed)
        if self.thins:
            spared = self._rows_by_time(sums, self.fraction * jumps / totals)
            add_rows(residuals, -died * own_risk, spared, passed - 1)
        if len(self.competing):
            self._add_competing(residuals, risk, self._by_time(jumps), weighted_means)
        return residuals

    def _add_competing(self, influence: Array, risk: Array, jumps: Array, means: Array) -> None:
        """Add what competing events bring. `means` is each risk set's mean times its jump."""


class SubdistributionLikelihood(PartialLikelihood):
    """Fine and Gray's weighted version, whose variance must allow for G being estimated."""

    def robust_meat(self, theta: Array) -> Array:
        return self.rows.meat(self.influence(theta))

    def _add_competing(self, influence: Array, risk: Array, jumps: Array, means: Array) -> None:
        matrix, rows = self.sorted_matrix, self.rows
        for group, censoring in enumerate(self.censoring.curves):
            member, uncensored = 1.0 * (self.group == group), self.uncensored[:, [group]]
            hazard_after = _sums_from(jumps[:, None] * uncensored)
            means_after = _sums_from(means * uncensored)
            fine_gray_weights = risk * self.fine_gray_weights * member
            add_rows(influence, fine_gray_weights / rows.weights, means_after, self.passed)
            # What a censoring at u does to the score, through the weights of the group's rows
            # whose competing event came before u, at the event times from u on.
            happened = censoring.censored > 0
            at, at_risk = censoring.times[happened], censoring.at_risk[happened]
            earlier, later = np.searchsorted(rows.time, at), np.searchsorted(self.times, at)
            effect = running_sums(sums_between(matrix, fine_gray_weights, earlier))[1:]
            effect *= hazard_after[later]
            effect -= np.append(0, fine_gray_weights.cumsum())[earlier, None] * means_after[later]
            effect /= at_risk[:, None]
            compensator = running_sums(effect * (censoring.censored[happened] / at_risk)[:, None])
            seen = np.searchsorted(at, rows.time, side="right")
            add_rows(influence, -member, compensator, seen)
            add_rows(influence, member * (rows.y == 0), effect, seen - 1)


def _sums_from(values: Array) -> Array:
    """Row k is the sum of all but the first k rows."""
    return running_sums(np.ascontiguousarray(values[::-1]))[::-1]
