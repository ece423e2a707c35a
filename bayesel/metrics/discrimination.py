"""How well predictions put rows in order."""

from itertools import permutations

import numpy as np
from numba import njit

from bayesel.families import Outcome
from bayesel.families.event_times import entries, exits
from bayesel.fitting.prediction import Prediction
from bayesel.metrics.risks import Risks
from bayesel.runtime import Array


def multiclass_auc(outcome: Outcome, prediction: Prediction) -> float:
    """Hand and Till's mean over the pairs of categories that occur."""
    held = {int(k): outcome.weights * (outcome.y == k) for k in np.unique(outcome.y)}
    areas = [
        Risks(prediction.mean[:, one], held[one], held[other]).auc()
        for one, other in permutations(held, 2)
    ]
    return float(np.mean(areas)) if areas else np.nan


def ordinal_c_index(outcome: Outcome, prediction: Prediction) -> float:
    """Of the pairs in different categories, the share that the expected category puts in order."""
    expected = (prediction.mean * np.arange(prediction.mean.shape[1])).sum(axis=1)
    return _harrell(-outcome.y, outcome.y > outcome.y.min(), expected, outcome.weights)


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
    return concordant / pairs if pairs > 1e-12 * weights.max() ** 2 else np.nan


def c_index(outcome: Outcome, prediction: Prediction) -> float:
    """Harrell's C. A row with a competing event outlives every event, as in Wolbers' version.

    An event is compared with the rows at risk in its own stratum, as by R's `concordance`.
    """
    if outcome.is_windowed:
        # A copy of each row, censored at its entry and with minus its weight, takes it out again.
        order = np.unique(np.append(exits(outcome), entries(outcome)), return_inverse=True)[1]
        died = np.append(outcome.y == 1, np.zeros(len(outcome), bool))
        weights = np.append(outcome.weights, -outcome.weights)
        return _harrell(1.0 * order, died, np.tile(prediction.index, 2), weights)
    time = np.where(outcome.y == 2, np.inf, outcome.time)
    return _harrell(time, outcome.y == 1, prediction.index, outcome.weights)


def _harrell(time: Array, died: Array, score: Array, weights: Array) -> float:
    order = np.lexsort((died, -time))
    rank = np.unique(score, return_inverse=True)[1]
    return float(_concordance(time[order], died[order], rank[order], weights[order]))
