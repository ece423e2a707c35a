"""Choosing between dense and sparse products for a matrix."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayesel.families.products import LEAST_FOR_PAIRS, Grams, linear_predictors
from bayesel.runtime import Array

if TYPE_CHECKING:
    from bayesel.families.sparse import Sparse

LEAST_COLUMNS = 40  # which repay the search for the cells that are not zero
SPARSE_SHARE = 0.3  # of the cells, above which BLAS is faster although it multiplies zeros
SAMPLED_ROWS = 63


class SparseGrams(Grams):
    """`Grams` that skip the zeros, where a wide matrix of indicators has many."""

    @cached_property
    def sparse(self) -> "Sparse | None":
        """It depends on the matrix alone, so that earlier calls cannot change a last digit."""
        if self.size < LEAST_COLUMNS or not len(self.matrix):
            return None
        sample = self.matrix[np.arange(SAMPLED_ROWS) * len(self.matrix) // SAMPLED_ROWS]
        usual = np.sort(sample, axis=0)[SAMPLED_ROWS // 2].copy()
        if np.count_nonzero(sample != usual) > SPARSE_SHARE * sample.size:
            return None
        from bayesel.families.sparse import Sparse  # which imports numba

        return Sparse(self.matrix, usual)

    def __call__(self, weights: Array) -> Array:
        return self.sparse.grams(weights) if self.sparse else super().__call__(weights)

    def linear_predictors(self, slopes: Array, rows: Array | slice) -> Array:
        """As `products.linear_predictors`, for these rows of the matrix."""
        if not (isinstance(rows, slice) and rows.step is None and self.sparse):
            return linear_predictors(self.matrix[rows], slopes)
        draws, columns, width = slopes.shape
        flat = self.sparse.linear(slopes.mT.reshape(draws * width, columns), rows)
        return flat.reshape(draws, width, flat.shape[1]).mT

    def longest_row(self, inverse_factor: Array) -> Array:
        if not self.sparse or (self.keeps and len(inverse_factor) >= LEAST_FOR_PAIRS):
            return super().longest_row(inverse_factor)
        return np.array(list(map(self.sparse.longest_row, inverse_factor)))
