"""Learning a `Filler`: the means and correlations of incomplete columns, by EM.

The outcome plays no part. In a wide table each term is tied only to those with which it is
clearly correlated, which keeps the work small and the regressions free of noise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayesel.compiling import njit
from bayesel.design.encoder import Encoder
from bayesel.design.filler import Block, Filler
from bayesel.design.limits import rounded_range
from bayesel.design.terms import Factor, as_tuples
from bayesel.runtime import Array

NARROW = 20  # this many columns are one block, whatever their correlations
LARGEST_BLOCK = 64
WIDE = 300  # beyond this many columns, only the incomplete ones look for others to be tied to
NEIGHBOURS = 10
RIDGE_ROWS = 0.5  # per column: what keeps a regression on few rows from fitting noise
MOST_ITERATIONS = 30
TOLERANCE = 1e-3


def learn_filler(encoder: Encoder, observed: Array, weights: Array | None = None) -> Filler:
    """`observed` is from `Encoder.observe`. Any `weights` sum to the number of rows."""
    training = _Training(encoder, observed, weights)
    return training.filler(training.linked())


def learn_medians(encoder: Encoder, observed: Array) -> Filler:
    """A filler that gives every gap of a term the same value."""
    filler = _Training(encoder, observed, None).filler([[i] for i in range(len(encoder.parts))])
    centre = np.array(filler.centre)
    for name, part in encoder.parts.items():
        if part.has_stand_in:
            centre[encoder.spans[name][: part.crossed]] = part.stand_in
    low, high = np.minimum(filler.low, centre), np.maximum(filler.high, centre)
    return replace(filler, centre=as_tuples(centre), low=as_tuples(low), high=as_tuples(high))


class _Training:
    """The training rows, standardised, with 0 in their gaps."""

    def __init__(self, encoder: Encoder, matrix: Array, weights: Array | None) -> None:
        parts = [(encoder.spans[name], part.crossed) for name, part in encoder.parts.items()]
        self.values = [span[:crossed] for span, crossed in parts]
        self.flags = [span[crossed:] for span, crossed in parts]
        self.is_factor = [isinstance(part, Factor) for part in encoder.parts.values()]
        self.weights = np.ones(len(matrix)) if weights is None else weights
        self.gaps = np.isnan(matrix)
        self.incomplete = np.any(self.gaps, axis=0)
        self.ranges = np.fmin.reduce(matrix, axis=0), np.fmax.reduce(matrix, axis=0)
        self.totals = np.full(matrix.shape[1], self.weights.sum())
        self.standard = matrix.copy()
        if has_gaps := self.incomplete.any():
            self.totals -= np.einsum("i,ij->j", self.weights, self.gaps)
            np.copyto(self.standard, 0, where=self.gaps)
        self.centre = self.weights @ self.standard / self.totals
        self.standard -= self.centre
        if has_gaps:
            np.copyto(self.standard, 0, where=self.gaps)
        squares = np.einsum("i,ij,ij->j", self.weights, self.standard, self.standard)
        self.scale = np.sqrt(squares / self.totals)
        self.scale[self.ranges[0] == self.ranges[1]] = 1
        self.standard /= self.scale

    def linked(self) -> list[list[int]]:
        """The parts in groups, joined by their strongest correlations first."""
        sizes = [len(span) for span in self.values]
        if sum(sizes) <= NARROW:
            return [[part for part, size in enumerate(sizes) if size]]
        groups = [[part] for part in range(len(sizes))]
        for _, one, other in sorted(self._links(), reverse=True):
            if groups[one] is not groups[other] and sizes[one] + sizes[other] <= LARGEST_BLOCK:
                joined, size = sorted(groups[one] + groups[other]), sizes[one] + sizes[other]
                for part in joined:
                    groups[part], sizes[part] = joined, size
        return [group for part, group in enumerate(groups) if group[0] == part]

    def _links(self) -> Iterator[tuple[float, int, int]]:
        """The pairs of parts whose correlation chance would not give, with its z statistic."""
        columns = np.array([column for span in self.values for column in span])
        sizes = np.array([len(span) for span in self.values])
        owners = np.arange(len(sizes)).repeat(sizes)
        may_join = sizes[owners] < LARGEST_BLOCK
        seeking = np.flatnonzero(may_join & (self.incomplete[columns] | (len(columns) <= WIDE)))
        if not seeking.size:
            return
        standard = self.standard.astype(np.float32).take(columns, axis=1)
        seen = (~self.gaps.take(columns, axis=1)).astype(np.float32)
        least = np.sqrt(2 * np.log(len(columns))) + 0.5
        for some in np.array_split(seeking, -(-len(seeking) // WIDE)):
            shared = np.maximum(seen[:, some].T @ seen, 1)
            z = np.abs(standard[:, some].T @ standard) / np.sqrt(shared)
            z[owners[some, None] == owners] = 0
            best = np.argpartition(z, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
            strength = np.take_along_axis(z, best, axis=1).round(3)
            rows, ranks = np.nonzero(strength > least)
            ends = owners[some[rows]].tolist(), owners[best[rows, ranks]].tolist()
            yield from zip(strength[rows, ranks].tolist(), *ends, strict=True)

    def filler(self, groups: Sequence[Sequence[int]]) -> Filler:
        centre, scale, blocks = self.centre.copy(), self.scale.copy(), []
        for group in groups:
            values = [column for part in group for column in self.values[part]]
            flags = [column for part in group if len(group) > 1 for column in self.flags[part]]
            if len(values) > 1:
                is_lone_factor = len(group) == 1 and self.is_factor[group[0]]
                mean, covariance = (
                    self._of_levels(values) if is_lone_factor else self._moments(values, flags)
                )
                columns, spread = [*values, *flags], np.sqrt(np.diag(covariance))
                centre[columns] += scale[columns] * mean
                scale[columns] *= spread
                correlation = covariance / np.outer(spread, spread)
                blocks.append(Block(tuple(columns), as_tuples(correlation)))
        ends = list(map(rounded_range, *(end.tolist() for end in self.ranges)))
        low, high = (tuple(pair[side] for pair in ends) for side in (0, 1))
        return Filler(as_tuples(centre), as_tuples(scale), low, high, tuple(blocks))

    def _of_levels(self, levels: list[int]) -> tuple[Array, Array]:
        """What `_moments` would find for a factor by itself, which follows from its shares."""
        shares, scale, seen = self.centre[levels], self.scale[levels], self.totals[levels[0]]
        correlation = (np.diag(shares) - np.outer(shares, shares)) / np.outer(scale, scale)
        ridge = RIDGE_ROWS * len(levels)
        squares = seen * correlation + ridge * np.eye(len(levels))
        return np.zeros(len(levels)), squares / (seen + ridge)

    def _moments(self, values: list[int], flags: list[int]) -> tuple[Array, Array]:
        """Indicators join after EM, as no data say how a gap differs from its regression."""
        completed, ridge = self.standard[:, [*values, *flags]], RIDGE_ROWS * len(values)
        unexplained, own = np.zeros((completed.shape[1],) * 2), slice(len(values))
        if self.incomplete[values].any():
            completed[:, own], unexplained[own, own] = _expectation_maximisation(
                completed[:, own], self.gaps[:, values], self.weights, ridge
            )
        return _maximisation(completed, unexplained, self.weights, ridge)


def _expectation_maximisation(
    standard: Array, gaps: Array, weights: Array, ridge: float
) -> tuple[Array, Array]:
    """The rows with their gaps' expectations, and the sum of the covariances left in them."""
    mean, covariance = np.zeros(standard.shape[1]), _pairwise(standard, gaps, ridge)
    completed, gaps = standard.copy(), np.ascontiguousarray(gaps)
    rows = np.flatnonzero(gaps.any(axis=1))
    rows = rows[np.lexsort(np.packbits(gaps[rows], axis=1).T)]
    for _ in range(MOST_ITERATIONS):
        unexplained = _expectation(completed, gaps, rows, weights, mean, np.linalg.inv(covariance))
        previous = covariance
        mean, covariance = _maximisation(completed, unexplained, weights, ridge)
        if np.abs(covariance - previous).max() < TOLERANCE:
            break
    return completed, unexplained


@njit(cache=True, fastmath={"reassoc", "contract"})
def _expectation(completed, gaps, rows, weights, mean, precision):  # type: ignore[no-untyped-def]
    """Write each gap's regression into `completed`, and return the sum of their covariances.

    `Filler` does the same in NumPy, which a prediction can start sooner, but with which EM takes
    twice as long. Rows with the same gaps come together, and share one inverse.
    """
    size, count = len(mean), 0
    unexplained, left = np.zeros((size, size)), np.empty((size, size))
    lacking, centred = np.empty(size, np.uintp), np.empty(size)
    for at, row in enumerate(rows):
        is_new = at == 0
        for column in range(size):
            centred[column] = 0 if gaps[row, column] else completed[row, column] - mean[column]
            is_new |= gaps[row, column] != gaps[rows[at - 1], column]
        if is_new:
            count = 0
            for column in range(size):
                lacking[count] = column
                count += gaps[row, column]
            _invert(precision, lacking, count, left)
        for one in range(count):
            completed[row, lacking[one]] = mean[lacking[one]]
        for one in range(count):
            pull = 0.0
            for column in range(size):
                pull += precision[lacking[one], column] * centred[column]
            for other in range(count):
                completed[row, lacking[other]] -= left[one, other] * pull
                unexplained[lacking[one], lacking[other]] += weights[row] * left[one, other]
    return unexplained


@njit(cache=True, fastmath={"reassoc", "contract"})
def _invert(precision, lacking, count, left):  # type: ignore[no-untyped-def]
    """The inverse of the `lacking` columns' block, in the corner of `left`, by Gauss-Jordan."""
    for one in range(count):
        for other in range(count):
            left[one, other] = precision[lacking[one], lacking[other]]
    for pivot in range(count):
        reciprocal, left[pivot, pivot] = 1 / left[pivot, pivot], 1
        for other in range(count):
            left[pivot, other] *= reciprocal
        for one in range(count):
            if one != pivot:
                multiple, left[one, pivot] = left[one, pivot], 0
                for other in range(count):
                    left[one, other] -= multiple * left[pivot, other]


def _maximisation(
    completed: Array, unexplained: Array, weights: Array, ridge: float
) -> tuple[Array, Array]:
    """The mean and covariance, as if `ridge` more rows had been seen with no correlation."""
    mean = weights @ completed / weights.sum()
    rooted = completed if (weights == 1).all() else completed * np.sqrt(weights)[:, None]
    # The columns are standardised, so that their means are too small to cost any digits.
    squares = rooted.T @ rooted - weights.sum() * np.outer(mean, mean)
    squares += unexplained + ridge * np.eye(len(mean))
    return mean, squares / (weights.sum() + ridge)


def _pairwise(standard: Array, gaps: Array, ridge: float) -> Array:
    """A start for EM: each correlation from the rows that have both, made positive definite."""
    seen = 1.0 - gaps
    correlation = standard.T @ standard / (seen.T @ seen + ridge)
    np.fill_diagonal(correlation, 1)
    spread, axes = np.linalg.eigh(correlation)
    return axes * np.maximum(spread, max(-2 * spread[0], 1e-3)) @ axes.T
