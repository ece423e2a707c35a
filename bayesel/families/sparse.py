"""The products of a matrix of indicators, in time that follows its rows and not its levels.

A standardised indicator less its commoner value is mostly zero. Each other cell costs one vector
instruction for eight members of a batch. numba vectorises only long loops, so `_add` spells that
instruction out, and LLVM splits it to suit the processor.
"""

from functools import cached_property

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from bayesel.runtime import Array

LANES = 8


class Sparse:
    """A matrix as one `usual` row, and the cells that differ from it.

    Row r has those from `edges[r]` to `edges[r + 1]` of `columns` and `values`.
    """

    def __init__(self, matrix: Array, usual: Array) -> None:
        rows, columns = np.divmod(np.flatnonzero(matrix != usual), len(usual))
        # Unsigned positions spare numba a test for negative ones.
        self.edges = rows.searchsorted(np.arange(len(matrix) + 1)).astype(np.uintp)
        self.columns, self.usual = columns.astype(np.uint32), usual
        self.values = matrix[rows, columns] - usual[columns]

    def linear(self, theta: Array, rows: slice = slice(None)) -> Array:
        """theta @ matrix[rows].T, for a run of rows."""
        start, stop, _ = rows.indices(len(self.edges) - 1)
        edges = self.edges[start : stop + 1]
        return _linear(edges, self.columns, self.values, self.usual, _batch(theta))

    def totals(self, by_row: Array) -> Array:
        """by_row @ matrix"""
        return _totals(self.edges, self.columns, self.values, self.usual, _batch(by_row))

    def grams(self, weights: Array) -> Array:
        """matrix' diag(w) matrix for each row w of the weights."""
        cells = self.edges, self.columns, self.values, self.usual
        return _grams(*cells, *self._by_column, _batch(weights))

    def longest_row(self, inverse_factor: Array) -> float:
        """The largest norm of a row of the matrix under this inverse factor."""
        covariance = inverse_factor.T @ inverse_factor
        shared = covariance @ self.usual
        own = _largest_form(self.edges, self.columns, self.values, covariance, shared)
        return float(np.sqrt(np.maximum(own + shared @ self.usual, 0)))

    @cached_property
    def _by_column(self) -> tuple[Array, Array, Array]:
        """Each column's edges among the sorted cells, and each one's position and row."""
        # NumPy sorts short integers in linear time.
        order = np.argsort(self.columns.astype(np.min_scalar_type(len(self.usual))), stable=True)
        edges = self.columns[order].searchsorted(np.arange(len(self.usual) + 1))
        rows = np.arange(len(self.edges) - 1).repeat(np.diff(self.edges).astype(int))
        return edges.astype(np.uintp), order.astype(np.uintp), rows[order].astype(np.uintp)


def _batch(values: Array) -> Array:
    """numba would compile again for any other layout."""
    return np.ascontiguousarray(values, float)


@intrinsic
def _add(_, target, to, multiple, source, at):  # type: ignore[no-untyped-def]
    """target[to] += multiple * source[at], for two arrays from `_zeros`."""
    vector = ir.VectorType(ir.DoubleType(), LANES)

    def generate(context, builder, signature, given):  # type: ignore[no-untyped-def]
        def row(argument):  # type: ignore[no-untyped-def]
            array = context.make_array(signature.args[argument])(context, builder, given[argument])
            rows = builder.bitcast(array.data, vector.as_pointer())
            return builder.gep(rows, [given[argument + 1]], inbounds=True)

        multiples = vector(None)
        for lane in range(LANES):
            multiples = builder.insert_element(multiples, given[2], ir.IntType(32)(lane))
        product = builder.fmul(multiples, builder.load(row(3), align=8), flags=["contract"])
        total = builder.fadd(builder.load(row(0), align=8), product, flags=["contract"])
        builder.store(total, row(0), align=8)

    return types.void(target, types.intp, types.float64, source, types.intp), generate


@njit(cache=True)
def _zeros(count):  # type: ignore[no-untyped-def]
    """Count x LANES, with each row in a cache line of its own."""
    cells = np.zeros((count + 1) * LANES)
    start = (LANES - cells.ctypes.data // 8 % LANES) % LANES
    return cells[start : start + count * LANES].reshape(count, LANES)


@njit(cache=True)
def _load(lanes, members):  # type: ignore[no-untyped-def]
    for lane in range(min(LANES, len(members))):
        for index in range(members.shape[1]):
            lanes[index, lane] = members[lane, index]


@njit(cache=True)
def _store(members, lanes):  # type: ignore[no-untyped-def]
    for lane in range(min(LANES, len(members))):
        for index in range(members.shape[1]):
            members[lane, index] = lanes[index, lane]


@njit(cache=True)
def _linear(edges, columns, values, usual, theta):  # type: ignore[no-untyped-def]
    rows, size = len(edges) - 1, len(usual)
    found, slopes = np.empty((len(theta), rows)), _zeros(size)
    for first in range(0, len(theta), LANES):
        _load(slopes, theta[first:])
        sums = _zeros(rows + 1)
        for column in range(size):
            _add(sums, rows, usual[column], slopes, column)
        for row in range(rows):
            _add(sums, row, 1.0, sums, rows)
            for cell in range(edges[row], edges[row + 1]):
                _add(sums, row, values[cell], slopes, columns[cell])
        _store(found[first:], sums)
    return found


@njit(cache=True)
def _totals(edges, columns, values, usual, by_row):  # type: ignore[no-untyped-def]
    rows, size = len(edges) - 1, len(usual)
    found, lanes = np.empty((len(by_row), size)), _zeros(rows)
    for first in range(0, len(by_row), LANES):
        _load(lanes, by_row[first:])
        sums = _zeros(size + 1)
        for row in range(rows):
            _add(sums, size, 1.0, lanes, row)
            for cell in range(edges[row], edges[row + 1]):
                _add(sums, columns[cell], values[cell], lanes, row)
        for column in range(size):
            _add(sums, column, usual[column], sums, size)
        _store(found[first:], sums)
    return found


@njit(cache=True)
def _grams(edges, columns, values, usual, column_edges, cells, rows, weights):  # type: ignore[no-untyped-def]
    """What `usual` adds to a Gram matrix of the other cells is usual' shifts + shifts' usual."""
    size = len(usual)
    found, lanes = np.empty((len(weights), size, size)), _zeros(len(edges) - 1)
    for first in range(0, len(weights), LANES):
        _load(lanes, weights[first:])
        sums, shifts = _zeros(size), _zeros(size + 1)
        for row in range(len(lanes)):
            _add(shifts, size, 0.5, lanes, row)
        for one in range(size):
            for at in range(column_edges[one], column_edges[one + 1]):
                row, value = rows[at], values[cells[at]]
                _add(shifts, one, value, lanes, row)
                for cell in range(edges[row], cells[at] + np.uintp(1)):
                    _add(sums, columns[cell], value * values[cell], lanes, row)
            _add(shifts, one, usual[one], shifts, size)
            for other in range(one + 1):
                _add(sums, other, usual[one], shifts, other)
                _add(sums, other, usual[other], shifts, one)
            for lane in range(min(LANES, len(weights) - first)):
                gram = found[first + lane]
                for other in range(one + 1):
                    gram[one, other] = gram[other, one] = sums[other, lane]
            for other in range(one + 1):
                for lane in range(LANES):
                    sums[other, lane] = 0
    return found


@njit(cache=True, fastmath={"reassoc", "contract"})
def _largest_form(edges, columns, values, covariance, shared):  # type: ignore[no-untyped-def]
    """The most that a row's cells x make of x' covariance x + 2 x' shared."""
    largest = -np.inf
    for row in range(len(edges) - 1):
        total = 0.0
        for cell in range(edges[row], edges[row + 1]):
            one = columns[cell]
            half = shared[one] + values[cell] * covariance[one, one] / 2
            for other in range(edges[row], cell):
                half += values[other] * covariance[one, columns[other]]
            total += 2 * values[cell] * half
        largest = np.maximum(largest, total)
    return largest
