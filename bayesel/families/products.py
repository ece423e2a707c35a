"""The matrix products that likelihoods spend their time in."""

from functools import cached_property

import numpy as np

from bayesel.runtime import Array

LEAST_FOR_PAIRS = 8  # members, below which reading the pairs costs more than it saves


def linear_predictors(matrix: Array, slopes: Array) -> Array:
    """Draws x rows x width, from slopes of draws x columns x width."""
    draws, columns, width = slopes.shape
    flat = slopes.transpose(0, 2, 1).reshape(draws * width, columns) @ matrix.T
    return flat.reshape(draws, width, len(matrix)).transpose(0, 2, 1)


class Grams:
    """matrix' diag(w) matrix for each row w of a batch of weights.

    For many members, one product with all pairs of columns is several times faster. The pairs are
    made once enough members have been asked for to repay that, and then kept.
    """

    def __init__(self, matrix: Array) -> None:
        self.matrix, self.asked = matrix, 0

    def __call__(self, weights: Array) -> Array:
        rows, size = self.matrix.shape
        if len(weights) >= LEAST_FOR_PAIRS and rows * size * size <= 2**25:
            self.asked += len(weights)
            if self.asked >= size:
                pairs, position = self._pairs
                return (weights @ pairs.T).take(position, axis=1)
        grams = np.empty((len(weights), size, size))
        for gram, root in zip(grams, np.sqrt(weights), strict=True):
            scaled = self.matrix * root[:, None]
            np.matmul(scaled.T, scaled, out=gram)
        return grams

    @cached_property
    def _pairs(self) -> tuple[Array, Array]:
        """Pairs x rows, and where each entry of a Gram matrix stands among the pairs."""
        columns = np.ascontiguousarray(self.matrix.T)
        upper, lower = np.triu_indices(len(columns))
        position = np.empty((len(columns), len(columns)), int)
        position[upper, lower] = position[lower, upper] = np.arange(len(upper))
        pairs = np.empty((len(upper), len(self.matrix)))
        for index, column in enumerate(columns):
            start = position[index, index]
            np.multiply(columns[index:], column, out=pairs[start : start + len(columns) - index])
        return pairs, position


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
