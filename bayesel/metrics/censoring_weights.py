"""The inverse chance of staying uncensored until one's state at a horizon is known."""

from dataclasses import replace

import numpy as np

from bayesel.families import Outcome
from bayesel.families.censoring import Censoring
from bayesel.families.survival import round_off
from bayesel.runtime import Array

LEAST_ROWS = 10  # for a censoring curve of their own


def censoring_weights(outcome: Outcome, horizon: float) -> tuple[Array, Array]:
    """Each row's weight, and whether it had an event of any kind by the horizon.

    The weights of a censoring group add up to its size. In a small fold a group may have too few
    rows, or none that reaches the horizon. It then joins the next, whose follow-up is most like it.
    Rows with a negative code get no weight, nor does any if all follow-up ends before the horizon.
    """
    is_at_horizon = np.abs(outcome.time - horizon) <= round_off(outcome.time)
    outcome = replace(outcome, time=np.where(is_at_horizon, horizon, outcome.time))
    weights, pending, settled = np.zeros(len(outcome)), np.arange(0), list[Array]()
    for code in np.unique(outcome.censoring[outcome.censoring >= 0]):
        pending = np.append(pending, np.flatnonzero(outcome.censoring == code))
        if len(pending) >= LEAST_ROWS:
            weights[pending] = _within(outcome.take(pending), horizon)
            if weights[pending].any():
                settled.append(pending)
                pending = np.arange(0)
    if len(pending):
        pending = np.concatenate([pending, *settled[-1:]])
        weights[pending] = _within(outcome.take(pending), horizon)
    return weights * outcome.weights, (outcome.time <= horizon) & (outcome.y > 0)


def described_weights(outcome: Outcome) -> Array:
    """The weights of the rows that metrics at a horizon describe, censored or not."""
    return outcome.weights * (outcome.censoring >= 0)


def _within(outcome: Outcome, horizon: float) -> Array:
    """The weights of rows that share a Kaplan-Meier curve."""
    censoring = Censoring.of(outcome)
    # At a tied time the events come first, so they are no longer at risk of censoring.
    exposed = censoring.censored + np.append(censoring.at_risk[1:], 0)
    curve = np.cumprod(np.append(1, 1 - censoring.censored / np.where(exposed, exposed, 1)))
    ended = (outcome.time <= horizon) & (outcome.y > 0)
    free, side = outcome.time > horizon, "right"
    closing = (outcome.time == horizon) & (outcome.y == 0)
    if outcome.weights @ closing > outcome.weights @ free:
        # The study closes at the horizon. A few stragglers must not stand for all survivors.
        free, side = free | closing, "left"
    uncensored = curve[np.searchsorted(censoring.times, horizon, side)]  # type: ignore[call-overload]
    weights = np.zeros(len(outcome))
    if uncensored > 0:
        weights[free] = 1 / uncensored
        weights[ended] = 1 / curve[np.searchsorted(censoring.times, outcome.time[ended])]
    return weights
