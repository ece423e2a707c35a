"""Pareto-smoothed importance sampling: the posterior without one group of rows, by reweighting."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from bayesel.errors import DataError
from bayesel.runtime import Array

LEAST_DRAWS = 25  # the Pareto fit needs five draws in a tail of a fifth


@dataclass(frozen=True, eq=False)
class LeaveOut:
    """Groups x draws of weights that sum to 1, and each group's Pareto k."""

    weights: Array
    pareto_k: Array

    @property
    def threshold(self) -> float:
        """The k above which the weights cannot be trusted (Vehtari et al. 2024)."""
        return float(min(1 - 1 / np.log10(self.weights.shape[1]), 0.7))


def leave_out(log_density: Array, row_weights: Array, groups: Array) -> LeaveOut:
    """From draws x rows of log densities, the weights that leave out each group in turn."""
    from arviz_stats.base import array_stats

    draws, rows = log_density.shape
    if draws < LEAST_DRAWS:
        raise DataError(f"Leave-one-out needs at least {LEAST_DRAWS} draws, not {draws}.")
    summed = csr_array((row_weights, (groups, np.arange(rows)))) @ log_density.T
    # psislw negates its input and exponentiates it, so the least value must be 0.
    summed -= summed.min(axis=1, keepdims=True)
    pareto_k = np.zeros(len(summed))
    for group, values in enumerate(summed):
        try:
            with np.errstate(all="ignore"):
                log_weights, pareto_k[group] = array_stats.psislw(values)
        except ValueError:  # a flat tail: the raw weights are bounded and need no smoothing
            log_weights = -values
        values[:] = np.exp(log_weights - log_weights.max())
    summed /= summed.sum(axis=1, keepdims=True)
    return LeaveOut(summed, np.nan_to_num(pareto_k, nan=np.inf, posinf=np.inf))
