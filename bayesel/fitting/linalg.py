"""Factorising many small information matrices, which LAPACK does slowly one call at a time.

An inverse factor R is the inverse of a Cholesky factor: R'R is the inverse of the information, and
|R g| is the length of the Newton step for the gradient g.
"""

import numpy as np
from numba import njit

from bayesel.runtime import Array

ROUNDING = 1e-14
ALIASED = 1e-9


@njit(cache=True, fastmath={"reassoc", "contract"})
def _inverse_cholesky(information, sources, free, threshold):  # type: ignore[no-untyped-def]
    members, size = free.shape
    inverse_factor = np.zeros((members, size, size))
    factor, inverse = np.zeros((size, size)), np.zeros((size, size))
    kept = np.empty(size, np.int64)
    for member in range(members):
        count = 0
        for index in range(size):
            if not free[member, index]:
                continue
            source, row = information[sources[member], index], factor[count]
            pivot = source[index]
            for earlier in range(count):
                other = factor[earlier]
                total = source[kept[earlier]]
                for inner in range(earlier):
                    total -= row[inner] * other[inner]
                row[earlier] = total * inverse[earlier, earlier]
                pivot -= row[earlier] ** 2
            if not pivot > max(threshold * source[index], 1e-200):
                continue
            reciprocal = 1 / np.sqrt(pivot)
            new = inverse[count]
            new[:count] = 0
            for earlier in range(count):
                other, multiple = inverse[earlier], row[earlier] * reciprocal
                for inner in range(earlier + 1):
                    new[inner] -= multiple * other[inner]
            new[count] = reciprocal
            kept[count] = index
            count += 1
            for inner in range(count):
                inverse_factor[member, index, kept[inner]] = new[inner]
    return inverse_factor


def inverse_cholesky(
    information: Array,
    free: Array | None = None,
    threshold: float = ROUNDING,
    *,
    rows: Array | None = None,
) -> Array:
    """Inverse factors of the free parameters. One that earlier ones determine gets zeros.

    With `rows` they are those of `information[rows]`, which is then not copied.
    """
    rows = np.arange(len(information)) if rows is None else np.ascontiguousarray(rows)
    wanted = np.ones((len(rows), information.shape[1]), bool)
    if free is not None:
        wanted &= free
    return _inverse_cholesky(np.ascontiguousarray(information), rows, wanted, threshold)


def estimable(information: Array, free: Array | None = None, *, rows: Array | None = None) -> Array:
    """The free parameters that are not aliased with earlier ones, as R's glm decides it."""
    diagonal = np.diagonal(information, axis1=1, axis2=2)[slice(None) if rows is None else rows]
    # A column that is constant in every risk set has only rounding error for information.
    present = diagonal > ALIASED * 1e-3 * diagonal.max(axis=1, initial=0, keepdims=True)
    inverse_factor = inverse_cholesky(
        information, present if free is None else present & free, ALIASED, rows=rows
    )
    return np.diagonal(inverse_factor, axis1=1, axis2=2) > 0


@njit(cache=True, fastmath={"reassoc", "contract"})
def newton_step(inverse_factor, gradient, step):  # type: ignore[no-untyped-def]
    """Add one Newton step to `step`, and return its squared length in the information's norm."""
    decrement = 0.0
    for index in range(len(gradient)):
        if inverse_factor[index, index] == 0:
            continue
        total = 0.0
        for inner in range(index + 1):
            total += inverse_factor[index, inner] * gradient[inner]
        decrement += total * total
        for inner in range(index + 1):
            step[inner] += total * inverse_factor[index, inner]
    return decrement


@njit(cache=True, fastmath={"reassoc", "contract"})
def variances(inverse_factor):  # type: ignore[no-untyped-def]
    """The diagonals of the inverse informations, without reading the rows that are zero."""
    found = np.zeros(inverse_factor.shape[:2])
    for member, root in enumerate(inverse_factor):
        for index in range(len(root)):
            if root[index, index] != 0:
                for inner in range(index + 1):
                    found[member, inner] += root[index, inner] ** 2
    return found
