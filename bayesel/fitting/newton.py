"""Newton's method on a batch of likelihoods.

An information matrix costs many gradients, so each member keeps its last one for as long as it
converges quickly, and meanwhile corrects it by how the gradient changed (limited-memory BFGS).
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesel.families import Likelihood
from bayesel.fitting.linalg import inverse_cholesky, newton_step
from bayesel.runtime import Array

MOST_STEPS = 300
MEMORY = 6  # steps that correct an information matrix
SLOW_PROGRESS = 0.125  # just under exp(-2), which is the pace toward an infinite estimate


@dataclass(frozen=True, eq=False)
class Solution:
    """Each member's maximum. `value` includes the ridge; `inverse_factor` is the last one used."""

    theta: Array
    value: Array
    converged: Array
    inverse_factor: Array


@dataclass(frozen=True, eq=False)
class Ridged:
    """A likelihood less `ridge` / 2 times the squared slopes."""

    likelihood: Likelihood
    ridge: float

    def score(self, theta: Array, members: Array) -> tuple[Array, Array]:
        value, gradient = self.likelihood.score(theta, members)
        if self.ridge:
            slopes = theta[:, self.likelihood.n_base :]
            value = value - self.ridge / 2 * np.vecdot(slopes, slopes)
            gradient[:, self.likelihood.n_base :] -= self.ridge * slopes
        return value, gradient

    def inverse_factor(self, theta: Array, members: Array, free: Array | None = None) -> Array:
        information = self.likelihood.curvature(theta, members, free)
        slopes = np.arange(self.likelihood.n_base, theta.shape[1])
        information[:, slopes, slopes] += self.ridge
        return inverse_cholesky(information, free)


def maximise(
    likelihood: Likelihood,
    start: Array,
    *,
    ridge: float = 0.0,
    free: Array | None = None,
    members: Array | None = None,
    inverse_factor: Array | None = None,
    score: tuple[Array, Array] | None = None,
    tolerance: float = 1e-11,
) -> Solution:
    """Maximise from `start`, whose rows belong to `members` of the likelihood (default: all).

    Parameters outside the mask `free` keep their starting values. `inverse_factor` is an
    approximate one to begin with, for each member or for all, and `score` the objective and
    gradient at the start. A member has converged when its next step would gain less than about
    `tolerance` in log-likelihood.
    """
    objective = Ridged(likelihood, ridge)
    theta = np.array(start, float)
    count, size = theta.shape
    members = np.arange(count) if members is None else members
    free = None if free is None else np.broadcast_to(free, theta.shape)
    value, gradient = map(np.copy, score) if score else objective.score(theta, members)
    fresh = np.full(count, inverse_factor is None)
    if inverse_factor is None:
        inverse_factor = objective.inverse_factor(theta, members, free)
    else:
        inverse_factor = np.broadcast_to(inverse_factor, (count, size, size)).copy()
    tolerance *= likelihood.unit
    expected, length = np.full(count, np.inf), np.ones(count)
    converged, active = np.zeros(count, bool), np.arange(count)
    history, remembered = np.empty((count, MEMORY, 2, size)), np.zeros(count, int)

    for _ in range(MOST_STEPS):
        steps, decrement = _steps(inverse_factor, history, remembered, gradient, active)
        stale = ~fresh[active] & (decrement > np.maximum(expected[active], tolerance))
        if stale.any():
            renew = active[stale]
            mask = None if free is None else free[renew]
            inverse_factor[renew] = objective.inverse_factor(theta[renew], members[renew], mask)
            fresh[renew], length[renew], remembered[renew] = True, 1, 0
            renewed = _steps(inverse_factor, history, remembered, gradient, renew)
            steps[stale], decrement[stale] = renewed
        done = decrement < tolerance
        if done.any():
            finished = active[done]
            theta[finished] += steps[done]
            value[finished] += decrement[done] / 2
            converged[finished] = True
            active, steps, decrement = active[~done], steps[~done], decrement[~done]
            if not active.size:
                break
        trial = theta[active] + length[active, None] * steps
        trial_value, trial_gradient = objective.score(trial, members[active])
        tried = (trial, trial_value, trial_gradient, decrement, float(likelihood.unit))
        _accept(
            active, *tried, theta, value, gradient, fresh, length, expected, history, remembered
        )
    return Solution(theta, value, converged, inverse_factor)


@njit(cache=True, fastmath={"reassoc", "contract"})
def _steps(inverse_factor, history, remembered, gradient, members):  # type: ignore[no-untyped-def]
    """These members' steps and their squared lengths, by the two-loop recursion (Nocedal 1980).

    `history` pairs each step with the gradient's fall over it, scaled so that their product is 1.
    """
    size = gradient.shape[1]
    steps, decrements = np.zeros((len(members), size)), np.zeros(len(members))
    slope, shares = np.empty(size), np.empty(MEMORY)
    for slot, member in enumerate(members):
        past, step, decrement = history[member], steps[slot], 0.0
        for index in range(size):
            slope[index] = gradient[member, index]
        for age in range(remembered[member] - 1, -1, -1):
            share = 0.0
            for index in range(size):
                share += past[age, 0, index] * slope[index]
            for index in range(size):
                slope[index] -= share * past[age, 1, index]
            shares[age] = share
            decrement += share**2
        decrements[slot] = decrement + newton_step(inverse_factor[member], slope, step)
        for age in range(remembered[member]):
            share = shares[age]
            for index in range(size):
                share -= past[age, 1, index] * step[index]
            for index in range(size):
                step[index] += share * past[age, 0, index]
    return steps, decrements


@njit(cache=True)
def _accept(  # type: ignore[no-untyped-def]
    active, trial, trial_value, trial_gradient, decrement, unit,
    theta, value, gradient, fresh, length, expected, history, remembered,
):  # fmt: skip
    """Move the members whose trial is no worse, and shorten the others' steps."""
    for slot, member in enumerate(active):
        if trial_value[slot] >= value[member] - 1e-12 * (abs(value[member]) + unit):
            age, found = min(remembered[member], MEMORY - 1), 0.0
            for index in range(theta.shape[1]):
                step = trial[slot, index] - theta[member, index]
                found += step * (gradient[member, index] - trial_gradient[slot, index])
            # A greater surprise in the curvature is rounding error, or calls for a new matrix.
            foreseen = length[member] ** 2 * decrement[slot]
            if foreseen / 10 < found < foreseen * 10:
                remembered[member], scale = age + 1, 1 / np.sqrt(found)
                for index in range(theta.shape[1]):
                    fall = gradient[member, index] - trial_gradient[slot, index]
                    history[member, age, 0, index] = scale * (
                        trial[slot, index] - theta[member, index]
                    )
                    history[member, age, 1, index] = scale * fall
            for index in range(theta.shape[1]):
                theta[member, index] = trial[slot, index]
                gradient[member, index] = trial_gradient[slot, index]
            value[member], fresh[member] = trial_value[slot], False
            length[member], expected[member] = 1, SLOW_PROGRESS * decrement[slot]
        else:
            length[member], expected[member] = length[member] / 4, 0
