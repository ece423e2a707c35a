"""How well predictions put rows in order."""

import numpy as np
from numba import njit

from bayesel.families import Outcome
from bayesel.fitting.prediction import Prediction
from bayesel.runtime import Array


def weighted_auc(score: Array, cases: Array, controls: Array) -> float:
    """The chance that a case outscores a control, ties counting half, from each row's weights."""
    position = np.unique(score, return_inverse=True)[1]
    case_at, control_at = np.bincount(position, cases), np.bincount(position, controls)
    pairs = case_at.sum() * control_at.sum()
    return float(case_at @ (control_at.cumsum() - control_at / 2) / pairs) if pairs else np.nan


def auc(outcome: Outcome, prediction: Prediction) -> float:
    weights = outcome.weights * outcome.trials
    return weighted_auc(prediction.mean, weights * outcome.y, weights * (1 - outcome.y))


@njit(cache=True)
def _concordance(time, died, rank, weights):  # type: ignore[no-untyped-def]
    """Rows come latest first, and censored first within a time. A Fenwick tree sums by rank."""
    tree, tied = np.zeros(rank.max() + 2), np.zeros(rank.max() + 1)
    concordant = pairs = outliving = 0.0
    added = 0
    for row in range(len(time)):
        if not died[row]:
            continue
        while time[added] > time[row] or not died[added]:
            tied[rank[added]] += weights[added]
            outliving += weights[added]
            node = rank[added] + 1
            while node < len(tree):
                tree[node] += weights[added]
                node += node & -node
            added += 1
        below, node = 0.0, rank[row]
        while node > 0:
            below += tree[node]
            node -= node & -node
        concordant += weights[row] * (below + tied[rank[row]] / 2)
        pairs += weights[row] * outliving
    return concordant / pairs if pairs else np.nan


def c_index(outcome: Outcome, prediction: Prediction) -> float:
    """Harrell's C. A row with a competing event outlives every event, as in Wolbers' version."""
    time, died = np.where(outcome.y == 2, np.inf, outcome.time), outcome.y == 1
    order = np.lexsort((died, -time))
    rank = np.unique(prediction.index, return_inverse=True)[1]
    return float(_concordance(time[order], died[order], rank[order], outcome.weights[order]))
