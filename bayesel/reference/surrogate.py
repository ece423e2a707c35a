"""A Gaussian that stands in for a likelihood, so that most moves need not touch the rows."""

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from bayesel.families import Pointwise
from bayesel.fitting.newton import maximise
from bayesel.runtime import Array


class Surrogate:
    """exp(linear theta - |theta factor|^2 / 2), where `factor` is zero right of the base's block.

    When the slopes move by d and the base by d `carry`, only the `slope_` parts change the value.
    """

    def __init__(self, factor: Array, linear: Array, n_base: int) -> None:
        self.factor, self.linear, self.diagonal = factor, linear, np.vecdot(factor, factor)
        own, shared = factor[:n_base, :n_base], factor[n_base:, :n_base]
        self.carry = -solve_triangular(own, shared.T, trans="T", lower=True).T
        self.slope_factor = np.ascontiguousarray(factor[n_base:, n_base:])
        self.slope_linear = linear[n_base:] + self.carry @ linear[:n_base]
        self.slope_diagonal = np.vecdot(self.slope_factor, self.slope_factor)

    def gradient(self, theta: Array) -> Array:
        return self.linear - theta @ self.factor @ self.factor.T


class RowSpace:
    """The likelihood on no more columns than it has rows, so that nothing is columns x columns."""

    def __init__(self, likelihood: Pointwise) -> None:
        self.likelihood, self.axes = likelihood, None
        if likelihood.matrix.shape[1] > len(likelihood.matrix):
            left, lengths, right = np.linalg.svd(likelihood.matrix, full_matrices=False)
            self.likelihood = likelihood.on(left * lengths)
            slopes = np.kron(right.T, np.eye(likelihood.family.width))
            self.axes = block_diag(np.eye(likelihood.n_base), slopes)

    def ridge_fit(self, ridge: float) -> Array:
        theta = maximise(
            self.likelihood, self.likelihood.start(), ridge=ridge, tolerance=1e-2
        ).theta
        return theta if self.axes is None else theta @ self.axes.T

    def surrogate(self, points: Array, prior: Array, centre: Array, gradient: Array) -> Surrogate:
        """With the mean curvature at `points`, plus the base's `prior` one, and this gradient."""
        n_base = self.likelihood.n_base
        points = points if self.axes is None else points @ self.axes
        curvature = np.mean([self.likelihood.curvature(one[None])[0] for one in points], axis=0)
        curvature[:n_base, :n_base] += prior
        if not (np.isfinite(curvature).all() and np.isfinite(gradient).all()):
            raise np.linalg.LinAlgError("The likelihood overflowed.")
        # Aliased columns leave it singular.
        factor = np.linalg.cholesky(curvature + np.diag(1e-8 * curvature.diagonal() + 1e-10))
        factor = factor if self.axes is None else self.axes @ factor
        return Surrogate(factor, gradient + centre @ factor @ factor.T, n_base)
