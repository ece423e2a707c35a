"""Stepwise selection on a quadratic log-likelihood, by the sweep operator (Goodnight 1979).

Once a parameter is swept in, its entry of the vector is its estimate and its block of the matrix
is minus its covariance. Until then they are its score and its information. A step then costs one
update of the matrix and no fit, which makes a thousand selections take a moment.
"""

import numpy as np
from numba import njit


@njit(cache=True, fastmath={"reassoc", "contract"})
def sweep(matrix, vectors, pivot):  # type: ignore[no-untyped-def]
    """Take a parameter into the model, or out of it. `vectors` is draws x parameters."""
    diagonal, row = matrix[pivot, pivot], matrix[pivot].copy()
    for other in range(len(row)):
        if row[other] != 0:
            line, multiple = matrix[other], row[other] / diagonal
            for column in range(len(row)):
                line[column] -= multiple * row[column]
    matrix[pivot] = matrix[:, pivot] = row / abs(diagonal)
    matrix[pivot, pivot] = -1 / diagonal
    for vector in vectors:
        own = vector[pivot]
        vector -= row * (own / diagonal)
        vector[pivot] = own / abs(diagonal)


@njit(cache=True)
def _chi_square(matrix, vector, start, end, block):  # type: ignore[no-untyped-def]
    """The Wald statistic of a term in the model, or the score statistic of one outside it."""
    size, total = end - start, 0.0
    for row in range(size):
        block[row, size] = vector[start + row]
        for column in range(size):
            block[row, column] = matrix[start + row, start + column]
    for pivot in range(size):
        total += block[pivot, size] ** 2 / block[pivot, pivot]
        for row in range(pivot + 1, size):
            multiple = block[row, pivot] / block[pivot, pivot]
            for column in range(pivot + 1, size + 1):
                block[row, column] -= multiple * block[pivot, column]
    return abs(total)


@njit(cache=True)
def select_each(matrix, vectors, start, edges, needs, enter, stay):  # type: ignore[no-untyped-def]
    """Each draw's estimates after selection, with 0 for the terms left out.

    `start` marks the terms that are swept in already. Term t has the parameters from `edges[t]`
    to `edges[t + 1]`, and each row of `needs` pairs a term with one that it depends on. A term
    enters with a statistic above `enter`, and leaves with one below `stay`.
    """
    estimates, block = np.zeros(vectors.shape), np.empty((len(matrix), len(matrix) + 1))
    for draw in range(len(vectors)):
        own, vector, held = matrix.copy(), vectors[draw : draw + 1].copy(), start.copy()
        for _ in range(4 * len(held)):
            movable = held | np.isfinite(enter)
            for term, parent in needs:
                movable[parent] &= not held[term]
                movable[term] &= held[parent]
            weakest, strongest, least, most = -1, -1, 0.0, 0.0
            for term in np.flatnonzero(movable):
                statistic = _chi_square(own, vector[0], edges[term], edges[term + 1], block)
                if held[term] and statistic - stay[term] < least:
                    weakest, least = term, statistic - stay[term]
                elif not held[term] and statistic - enter[term] > most:
                    strongest, most = term, statistic - enter[term]
            moved = weakest if weakest >= 0 else strongest
            if moved < 0:
                break
            for pivot in range(edges[moved], edges[moved + 1]):
                sweep(own, vector, pivot)
            held[moved] = not held[moved]
            if np.isinf(enter[moved]):  # it cannot return, so later sweeps may skip its rows
                own[:, edges[moved] : edges[moved + 1]] = 0
        for term in np.flatnonzero(held):
            first, end = edges[term], edges[term + 1]
            estimates[draw, first:end] = vector[0, first:end]
    return estimates
