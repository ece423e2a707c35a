"""The likelihood shared by families with one linear predictor and a canonical link."""

from abc import abstractmethod
from copy import copy
from typing import Self

import numpy as np
from scipy.special import chdtrc

from bayesel.families.base import ALL, Members, Pointwise, of_members
from bayesel.families.grams import SparseGrams
from bayesel.families.products import LEAST_LONG, masked_grams, spans
from bayesel.runtime import Array

LEAST_WIDE = 40  # parameters, below which leaving some out saves no time


class CanonicalGLM(Pointwise):
    """The sum of w (y z - A(z)), where z is the whole linear predictor and A the cumulant."""

    with_ones: Array
    grams: SparseGrams
    weighted: Array
    has_offset: bool

    @abstractmethod
    def cumulant(self, linear: Array) -> tuple[Array, Array]:
        """A and its derivative, the mean."""

    def summed_cumulant(self, linear: Array) -> tuple[Array, Array]:
        """The weighted sum of A over the rows, and the mean."""
        cumulant, mean = self.cumulant(linear)
        return cumulant @ self.weights[0], mean

    @abstractmethod
    def variance(self, linear: Array) -> Array: ...

    def on(self, matrix: Array) -> Self:
        bound = super().on(matrix)
        bound.with_ones = np.column_stack([np.ones(len(matrix)), matrix])
        bound.grams = SparseGrams(bound.with_ones)
        bound.has_offset = bool(self.outcome.offset.any())
        if len(self.weights) == 1:
            is_plain = (self.weights == 1).all()
            bound.weighted = bound.with_ones if is_plain else bound.with_ones * self.weights.T
        return bound

    def _linear(self, theta: Array, rows: slice = ALL) -> Array:
        sparse = self.grams.sparse
        linear = sparse.linear(theta, rows) if sparse else theta @ self.with_ones[rows].T
        return linear + self.outcome.offset[rows] if self.has_offset else linear

    def _totals(self, by_row: Array) -> Array:
        """Members x parameters: the sums over the rows of these values times each column."""
        return self.grams.sparse.totals(by_row) if self.grams.sparse else by_row @ self.with_ones

    def linear(self, eta: Array, base: Array) -> Array:
        return self.family.linked(eta, base, self.outcome.offset)

    def score(self, theta: Array, members: Members = ALL) -> tuple[Array, Array]:
        if self.target is None:
            weights, linear = of_members(self.weights, members), self._linear(theta)
            y, (cumulant, mean) = self.outcome.y, self.cumulant(linear)
            gradient = self._totals(weights * (y - mean))
            return np.vecdot(y * linear - cumulant, weights), gradient
        target, (total, expected) = self.target[members], self._expected(theta)
        return np.vecdot(target, theta) - total, target - expected

    def row_score(
        self, eta: Array, base: Array, members: Members = ALL
    ) -> tuple[Array, Array, Array]:
        total, mean = self.summed_cumulant(self.linear(eta[..., None], base))
        by_row = mean * -self.weights
        return -total, by_row.sum(axis=1, keepdims=True), by_row

    def _expected(self, theta: Array) -> tuple[Array, Array]:
        """The weighted sum of A over the rows, and its gradient."""
        if self.grams.sparse:
            total, mean = self.summed_cumulant(self._linear(theta))
            return total, self._totals(mean * self.weights)
        if len(self.matrix) < LEAST_LONG:
            total, mean = self.summed_cumulant(self._linear(theta))
            return total, mean @ self.weighted
        total, gradient, part = np.zeros(len(theta)), np.zeros(theta.shape), copy(self)
        for rows in spans(len(self.matrix), len(theta), least=256):
            part.weights = self.weights[:, rows]
            own, mean = part.summed_cumulant(self._linear(theta, rows))
            total += own
            gradient += mean @ self.weighted[rows]
        return total, gradient

    def _row_weights(self, theta: Array, members: Members) -> Array:
        return of_members(self.weights, members) * self.variance(self._linear(theta))

    def information(self, theta: Array, members: Members = ALL) -> Array:
        return self.grams(self._row_weights(theta, members))

    def curvature(self, theta: Array, members: Members = ALL, free: Array | None = None) -> Array:
        if free is None or free.shape[1] < LEAST_WIDE or free.mean() > 0.5:
            return self.information(theta, members)
        if self.grams.sparse:
            return self.information(theta, members)
        return masked_grams(self.with_ones, self._row_weights(theta, members), free)

    def _pearson_test(
        self, mean: Array, variance: Array, variance_slope: Array, df: Array, n_parameters: float
    ) -> float:
        """Pearson's chi-square, as Farrington (1996) modified it to hold for small counts.

        `variance_slope` is the variance's derivative in the mean, and `df` each row's share.
        """
        outcome, residuals = self.outcome, self.outcome.y - mean
        rows = (
            (outcome.trials * residuals - variance_slope) * residuals / np.maximum(variance, 1e-12)
        )
        total_df = outcome.weights @ df
        left = total_df * (1 - n_parameters / outcome.weights.sum())
        statistic = outcome.weights @ (rows - 1) + total_df
        return float(chdtrc(left, max(statistic, 0))) if left >= 1 else 1.0

    def self_concordance(self, inverse_factor: Array) -> Array:
        return self.grams.longest_row(inverse_factor)

    def statistics(self, eta: Array, base: Array) -> Array:
        return self.summed_cumulant(self.linear(eta, base))[1] @ self.weighted
