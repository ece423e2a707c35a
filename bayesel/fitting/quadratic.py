"""The quadratic forms of Wald and score tests, for every term of every fit in a batch.

Term t has the parameters from `edges[t]` to `edges[t + 1]`. Only the rows of an inverse factor
that belong to free parameters are not zero, and in a stepwise search they are few.
"""

import numpy as np
from numba import njit

from bayesel.fitting.linalg import ALIASED


@njit(cache=True, fastmath={"reassoc", "contract"})
def _form(block, vector, floors, size):  # type: ignore[no-untyped-def]
    """vector' inverse(block) vector and its df, less any parameter whose pivot is under its floor.

    It reads the lower triangle, and overwrites both the block and the vector.
    """
    statistic, df = 0.0, 0
    for pivot in range(size):
        if not block[pivot, pivot] > max(floors[pivot], 1e-200):
            continue
        statistic += vector[pivot] ** 2 / block[pivot, pivot]
        df += 1
        for row in range(pivot + 1, size):
            multiple = block[row, pivot] / block[pivot, pivot]
            vector[row] -= multiple * vector[pivot]
            for column in range(pivot + 1, row + 1):
                block[row, column] -= multiple * block[column, pivot]
    return statistic, df


@njit(cache=True)
def _list_free(root, free):  # type: ignore[no-untyped-def]
    """Write the free parameters at the start of `free`, and return how many they are."""
    used = 0
    for index in range(len(root)):
        free[used] = index
        used += root[index, index] != 0
    return used


@njit(cache=True, fastmath={"reassoc", "contract"})
def wald(theta, inverse_factor, edges, wanted):  # type: ignore[no-untyped-def]
    """Fits x terms: the statistics of the held terms that are `wanted`, and their df."""
    statistic, df, size = np.zeros(wanted.shape), np.zeros(wanted.shape), theta.shape[1]
    block, vector, floors = np.empty((size, size)), np.empty(size), np.empty(size)
    free = np.empty(size, np.uintp)
    for fit in range(len(wanted)):
        root = inverse_factor[fit]
        used = _list_free(root, free)
        for term in range(wanted.shape[1]):
            if not wanted[fit, term]:
                continue
            start, count = edges[term], edges[term + 1] - edges[term]
            for row in range(count):
                for column in range(row + 1):
                    total = 0.0
                    for inner in range(used):
                        total += root[free[inner], start + row] * root[free[inner], start + column]
                    block[row, column] = total
                vector[row], floors[row] = theta[fit, start + row], ALIASED * block[row, row]
            statistic[fit, term], df[fit, term] = _form(block, vector, floors, count)
    return statistic, df


@njit(cache=True, fastmath={"reassoc", "contract"})
def score(gradient, information, inverse_factor, least, edges, wanted):  # type: ignore[no-untyped-def]
    """The same for absent terms. A new parameter has more than `least` information left."""
    statistic, df, size = np.zeros(wanted.shape), np.zeros(wanted.shape), gradient.shape[1]
    block, vector, floors = np.empty((size, size)), np.empty(size), np.empty(size)
    shared, steps, free = np.empty((size, size)), np.empty(size), np.empty(size, np.uintp)
    for fit in range(len(wanted)):
        root, whole = inverse_factor[fit], information[fit]
        used = _list_free(root, free)
        for row in range(used):
            steps[row] = 0
            for column in range(size):
                shared[row, column] = 0
            for inner in range(row + 1):
                source = free[inner]
                multiple = root[free[row], source]
                steps[row] += multiple * gradient[fit, source]
                for column in range(size):
                    shared[row, column] += multiple * whole[source, column]
        for term in range(wanted.shape[1]):
            if not wanted[fit, term]:
                continue
            start, count = edges[term], edges[term + 1] - edges[term]
            for row in range(count):
                own, total = start + row, 0.0
                for inner in range(used):
                    total += shared[inner, own] * steps[inner]
                vector[row] = gradient[fit, own] - total
                for column in range(row + 1):
                    total = 0.0
                    for inner in range(used):
                        total += shared[inner, own] * shared[inner, start + column]
                    block[row, column] = whole[own, start + column] - total
                floors[row] = ALIASED * block[row, row]
                if not block[row, row] > least[fit, own]:
                    floors[row] = np.inf
            statistic[fit, term], df[fit, term] = _form(block, vector, floors, count)
    return statistic, df
