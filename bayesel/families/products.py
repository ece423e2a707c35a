"""The matrix products that likelihoods spend their time in."""

import numpy as np

from bayesel.runtime import Array


def linear_predictors(matrix: Array, slopes: Array) -> Array:
    """Draws x rows x width, from slopes of draws x columns x width."""
    draws, columns, width = slopes.shape
    flat = slopes.transpose(0, 2, 1).reshape(draws * width, columns) @ matrix.T
    return flat.reshape(draws, width, len(matrix)).transpose(0, 2, 1)


def weighted_grams(matrix: Array, weights: Array) -> Array:
    """matrix' diag(w) matrix for each row w of `weights`."""
    rows, size = matrix.shape
    if len(weights) < 2 * size or rows * size * size > 2**25:
        grams = np.empty((len(weights), size, size))
        for gram, root in zip(grams, np.sqrt(weights), strict=True):
            scaled = matrix * root[:, None]
            np.matmul(scaled.T, scaled, out=gram)
        return grams
    # For many members, one product with all pairs of columns is several times faster.
    upper, lower = np.triu_indices(size)
    position = np.empty((size, size), int)
    position[upper, lower] = position[lower, upper] = np.arange(len(upper))
    columns = np.ascontiguousarray(matrix.T)
    return (weights @ (columns[upper] * columns[lower]).T).take(position, axis=1)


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
