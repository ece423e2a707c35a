"""DeLong's covariance of the AUCs of fixed models on the same rows."""

from collections.abc import Sequence

import numpy as np

from bayesel.metrics.risks import Risks
from bayesel.runtime import Array


def _placements(risks: Risks) -> Array:
    """2 x rows, less the AUC: the share of controls below each row, and of cases above it."""
    distinct, cases, controls = risks.ordered
    at = np.searchsorted(-distinct, -risks.risk)
    above = [(total[at] + total[at + 1]) / (2 * total[-1]) for total in (controls, cases)]
    return np.array([1 - above[0], above[1]]) - risks.auc()


def delong_covariance(models: Sequence[Risks], groups: Array | None = None) -> Array:
    """Models x models. A weight counts as that many independent rows, unless there are `groups`.

    With groups it is the variance of their summed placements, after Obuchowski (1997).
    """
    totals = np.array(models[0].totals)[:, None]
    weights = np.array([models[0].cases, models[0].controls])
    units = totals if groups is None else np.array([[len(set(groups[w > 0]))] for w in weights])
    if units.min() <= 1:
        return np.full((len(models), len(models)), np.nan)
    parts = np.array([_placements(risks) for risks in models])
    parts *= np.sqrt(units / (units - 1)) / totals
    if groups is None:
        influence = (parts * np.sqrt(weights)).reshape(len(models), -1)
    else:
        influence = np.array([np.bincount(groups, (part * weights).sum(axis=0)) for part in parts])
    # Unlike a matrix product, this rounds each entry alike however many models there are.
    return np.array([[(one * other).sum() for other in influence] for one in influence])
