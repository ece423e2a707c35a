"""Pareto-smoothed importance sampling: the posterior without one group of rows, by reweighting."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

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


def leave_out(batches: Iterable[Array], row_weights: Array, groups: Array) -> LeaveOut:
    """From batches of draws x rows of log densities, the weights that leave out each group."""
    by_group = csr_array((row_weights, (groups, np.arange(len(groups)))))
    summed = np.hstack([by_group @ log_density.T for log_density in batches])
    if (draws := summed.shape[1]) < LEAST_DRAWS:
        raise DataError(f"Leave-one-out needs at least {LEAST_DRAWS} draws, not {draws}.")
    weights = np.exp(np.subtract(summed.min(axis=1, keepdims=True), summed, out=summed), out=summed)
    parts = np.array_split(weights, -(-len(weights) // 64))
    pareto_k = np.concatenate([_smooth_tails(part) for part in parts])
    weights /= weights.sum(axis=1, keepdims=True)
    return LeaveOut(weights, pareto_k)


def _smooth_tails(weights: Array) -> Array:
    """Replace each row's largest weights by quantiles of a generalised Pareto, and return its k.

    arviz-stats gives the same numbers a row at a time: for 5,000 rows and 2,000 draws it takes
    1.07 s against 0.15 s here, in each split of a study. It also raises on a constant row.
    """
    draws = weights.shape[1]
    length = int(min(draws / 5, 3 * np.sqrt(draws)))
    top = np.argpartition(weights, -length - 1, axis=1)[:, -length - 1 :]
    top = np.take_along_axis(top, np.take_along_axis(weights, top, 1).argsort(axis=1), 1)
    cutoff, tail = np.hsplit(np.take_along_axis(weights, top, 1), [1])
    with np.errstate(all="ignore"):
        k, scale = _fit_pareto(tail - cutoff)
        chances = (np.arange(length) + 0.5) / length
        smooth = np.minimum(cutoff + scale * np.expm1(-k * np.log1p(-chances)) / k, 1)
    fitted = np.isfinite(smooth).all(axis=1, keepdims=True)
    np.put_along_axis(weights, top[:, 1:], np.where(fitted, smooth, tail), 1)
    # Without a fit, the tail is either flat and harmless, or a few draws hold all the weight.
    return np.where(fitted, k, np.where(cutoff > 0.5, 0, np.inf))[:, 0]


def _fit_pareto(excess: Array) -> tuple[Array, Array]:
    """Zhang and Stephens' (2009) estimate from sorted rows, with k drawn slightly toward 0.5."""
    length = excess.shape[1]
    points = 30 + int(np.sqrt(length))
    steps = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    grid = 1 / excess[:, -1:] + steps / (3 * excess[:, [int(length / 4 + 0.5) - 1]])
    shapes = np.log1p(-grid[:, :, None] * excess[:, None]).mean(axis=2)
    belief = softmax(length * (np.log(-grid / shapes) - shapes - 1), axis=1)
    rate = (belief * grid).sum(axis=1, keepdims=True)
    k = np.log1p(-rate * excess).mean(axis=1, keepdims=True)
    return (length * k + 5) / (length + 10), -k / rate
