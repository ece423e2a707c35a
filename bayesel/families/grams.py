"""Weighted Gram matrices of a matrix of indicators, on which resampling spends most of its time.

Every entry is a weighted sum over a product of two columns. An indicator less its commoner value
is mostly zero, and so are its products.
"""

from functools import cached_property

import numpy as np

from bayesel.compiling import njit
from bayesel.families.products import Grams
from bayesel.runtime import Array

LEAST_COLUMNS, LEAST_MEMBERS = 40, 128  # which repay the search for the products that are not zero
MOST_PRODUCTS = 2**22
SPARSE_SHARE = 0.2  # of the products, above which BLAS is faster although it multiplies zeros


class SparseGrams(Grams):
    """`Grams` that skip the zeros, where a wide matrix has many and is used often enough."""

    members = 0

    def __call__(self, weights: Array) -> Array:
        if len(weights) > 1 and self.matrix.shape[1] >= LEAST_COLUMNS:
            self.members += len(weights)
            if self.members >= LEAST_MEMBERS and self._sparse:
                return self._sparse(weights)
        return super().__call__(weights)

    @property
    def skips_zeros(self) -> bool:
        """If so, whole matrices cost a batch less than a few of their columns otherwise would."""
        return self.members >= LEAST_MEMBERS and self._sparse is not None

    @cached_property
    def _sparse(self) -> "SparseProducts | None":
        rows, size = self.matrix.shape
        usual = np.partition(self.matrix, rows // 2, axis=0)[rows // 2]
        counts = np.count_nonzero(self.matrix != usual, axis=1)
        if counts @ counts / 2 > min(SPARSE_SHARE * rows * size**2 / 2, MOST_PRODUCTS):
            return None
        return SparseProducts(self.matrix - usual, usual)


class SparseProducts:
    """The Gram matrices of `sparse` + `usual`, where `usual` is added to every row."""

    def __init__(self, sparse: Array, usual: Array) -> None:
        self.sparse, self.usual = sparse, usual
        counts, rows, products = [np.zeros(1, int)], [], []
        for index, column in enumerate(sparse.T):
            own = np.flatnonzero(column)
            block = sparse[own, : index + 1].T * column[own]
            counts.append(np.count_nonzero(block, axis=1))
            rows.append(own[np.nonzero(block)[1]])
            products.append(block[block != 0])
        self.edges = np.cumsum(np.concatenate(counts))
        self.rows, self.products = np.concatenate(rows).astype(np.uint32), np.concatenate(products)

    def __call__(self, weights: Array) -> Array:
        # With these, what `usual` adds to a Gram matrix is usual' shifts + shifts' usual.
        shifts = weights @ self.sparse + weights.sum(axis=1, keepdims=True) * self.usual / 2
        by_row = np.ascontiguousarray(weights.T)
        return _grams(by_row, self.edges, self.rows, self.products, self.usual, shifts)


@njit(cache=True, fastmath={"reassoc", "contract"})
def _grams(by_row, edges, rows, products, usual, shifts):  # type: ignore[no-untyped-def]
    """The pairs of columns run along the lower triangle. `by_row` is rows x members."""
    members, size = shifts.shape
    grams, sums = np.empty((members, size, size)), np.empty((size, members))
    for one in range(size):
        first = one * (one + 1) // 2
        sums[: one + 1] = 0
        for other in range(one + 1):
            at, end = edges[first + other], edges[first + other + 1]
            while at + 4 <= end:  # four rows at a time spare most of the stores
                a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
                p, q, r, s = products[at], products[at + 1], products[at + 2], products[at + 3]
                for m in range(members):
                    sums[other, m] += (
                        p * by_row[a, m] + q * by_row[b, m] + r * by_row[c, m] + s * by_row[d, m]
                    )
                at += 4
            for rest in range(at, end):
                a, p = rows[rest], products[rest]
                for m in range(members):
                    sums[other, m] += p * by_row[a, m]
        for m in range(members):
            for other in range(one + 1):
                added = usual[one] * shifts[m, other] + shifts[m, one] * usual[other]
                grams[m, one, other] = sums[other, m] + added
    for m in range(members):
        for one in range(size):
            for other in range(one):
                grams[m, other, one] = grams[m, one, other]
    return grams
