"""The matrix products that likelihoods spend their time in."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from bayesel.runtime import Array

LEAST_FOR_PAIRS = 8  # members, below which reading the pairs costs more than it saves
MOST_KEPT_PAIRS = 2**22  # cells
CELLS_IN_CACHE = 2**15
LEAST_LONG = 4096  # rows, from which a batch is scored a run of rows at a time


def spans(count: int, cells_each: int, least: int = 1, cells: int = CELLS_IN_CACHE) -> list[slice]:
    """Even runs of `count` items, each of about so many `cells` unless it needs `least` items."""
    runs = max(1, -(-count // max(least, cells // max(cells_each, 1))))
    return [slice(count * run // runs, count * (run + 1) // runs) for run in range(runs)]


def linear_predictors(matrix: Array, slopes: Array) -> Array:
    """Draws x rows x width, from slopes of draws x columns x width."""
    draws, columns, width = slopes.shape
    flat = slopes.transpose(0, 2, 1).reshape(draws * width, columns) @ matrix.T
    return flat.reshape(draws, width, len(matrix)).transpose(0, 2, 1)


class Grams:
    """matrix' diag(w) matrix for each row w of a batch of weights.

    For many members, one product with all pairs of columns is several times faster. A small
    matrix keeps its pairs, once enough members have been asked for to repay making them.
    """

    def __init__(self, matrix: Array) -> None:
        self.matrix, self.asked, self.size = matrix, 0, matrix.shape[1]
        self.count = self.size * (self.size + 1) // 2
        self.keeps = len(matrix) * self.count <= MOST_KEPT_PAIRS

    def __call__(self, weights: Array) -> Array:
        if self._repays(len(weights)):
            packed = np.zeros((len(weights), self.count))
            for rows, pairs in self._blocks():
                packed += weights[:, rows] @ pairs.T
            return packed.take(_packing(self.size)[1], axis=1)
        grams = np.empty((len(weights), self.size, self.size))
        for gram, root in zip(grams, np.sqrt(weights), strict=True):
            scaled = self.matrix * root[:, None]
            np.matmul(scaled.T, scaled, out=gram)
        return grams

    def longest_row(self, inverse_factor: Array) -> Array:
        """The largest norm of a row of the matrix under each inverse factor."""
        if not self._repays(len(inverse_factor)):
            return longest_row(self.matrix, inverse_factor)
        upper, lower = _packing(self.size)[0]
        packed = (inverse_factor.mT @ inverse_factor)[:, upper, lower] * (1 + (upper < lower))
        squares = [(packed @ pairs).max(axis=1, initial=0) for _, pairs in self._blocks()]
        return np.sqrt(np.max(squares, axis=0))

    def _repays(self, members: int) -> bool:
        if members < LEAST_FOR_PAIRS:
            return False
        self.asked = self.asked + members if self.keeps else members
        return 2 * self.asked >= self.size

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        """Runs of rows, each with its pairs x rows."""
        if self.keeps:
            yield slice(None), self._kept
            return
        for rows in spans(len(self.matrix), self.count, least=256):
            yield rows, self._pairs(rows)

    @cached_property
    def _kept(self) -> Array:
        return self._pairs(slice(None))

    def _pairs(self, rows: slice) -> Array:
        columns = np.ascontiguousarray(self.matrix[rows].T)
        pairs, start = np.empty((self.count, columns.shape[1])), 0
        for index, column in enumerate(columns):
            stop = start + self.size - index
            np.multiply(columns[index:], column, out=pairs[start:stop])
            start = stop
        return pairs


@lru_cache(maxsize=64)
def _packing(size: int) -> tuple[tuple[Array, Array], Array]:
    """The two columns of each pair, and where each entry of a Gram matrix stands among them."""
    upper, lower = np.triu_indices(size)
    position = np.empty((size, size), int)
    position[upper, lower] = position[lower, upper] = np.arange(len(upper))
    return (upper, lower), position


def weighted_grams(matrix: Array, weights: Array) -> Array:
    """`Grams` of a matrix that is used once."""
    return Grams(matrix)(weights)


def longest_row(matrix: Array, inverse_factor: Array) -> Array:
    """The largest norm of a row of `matrix` under each inverse factor."""
    images = (part @ matrix.T for part in inverse_factor)
    return np.sqrt([np.einsum("ij,ij->j", image, image).max() for image in images])


def masked_grams(matrix: Array, weights: Array, masks: Array) -> Array:
    """As `weighted_grams`, with zeros for the columns outside each row of `masks`."""
    columns, grams = np.ascontiguousarray(matrix.T), np.zeros((*masks.shape, masks.shape[1]))
    for gram, root, used in zip(grams, np.sqrt(weights), map(np.flatnonzero, masks), strict=True):
        scaled = columns[used] * root
        gram[used[:, None], used] = scaled @ scaled.T
    return grams
