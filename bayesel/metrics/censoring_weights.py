"""The inverse chance of being under observation when one's state at a horizon is settled."""

from dataclasses import replace

import numpy as np

from bayesel.families import Outcome
from bayesel.families.censoring import weights_at
from bayesel.families.survival import round_off
from bayesel.runtime import Array

# For a curve of their own. With delayed entry, few of a group's rows are at risk early on.
LEAST_ROWS, LEAST_ENTERING = 10, 100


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
        if len(pending) >= (LEAST_ROWS if outcome.entry is None else LEAST_ENTERING):
            weights[pending] = weights_at(outcome.take(pending), horizon)
            if weights[pending].any():
                settled.append(pending)
                pending = np.arange(0)
    if len(pending):
        pending = np.concatenate([pending, *settled[-1:]])
        weights[pending] = weights_at(outcome.take(pending), horizon)
    return weights * outcome.weights, (outcome.time <= horizon) & (outcome.y > 0)


def described_weights(outcome: Outcome, horizon: float | None = None) -> Array:
    """The weights of the rows that metrics at a horizon describe, censored or not.

    Delayed entry selects survivors, so then only weighted rows stand for all who were at risk at 0.
    """
    if outcome.entry is not None and horizon is not None:
        return censoring_weights(outcome, horizon)[0]
    return outcome.weights * (outcome.censoring >= 0)
