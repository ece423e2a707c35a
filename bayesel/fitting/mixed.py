"""Newton's method for a likelihood with ridge-penalised group effects.

The information matrix is an arrow: the effects of one grouping meet only within a group, and in
the few other parameters. They are eliminated group by group, so the work grows in proportion to
the rows and the groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesel.design.groups import GroupColumn
from bayesel.families import Pointwise
from bayesel.families.products import Grams
from bayesel.fitting.linalg import inverse_cholesky
from bayesel.runtime import Array

MOST_STEPS, MOST_SHORTENINGS = 200, 30
FAST_PROGRESS = 0.02  # while each step's gain is below this share of the last, the matrix is kept
NUDGE = 1e-5


@njit(cache=True, fastmath={"reassoc", "contract"})
def _sums(weights, codes, values, size):  # type: ignore[no-untyped-def]
    sums = np.zeros((len(weights), size, values.shape[1]))
    for member in range(len(weights)):
        for row in range(len(codes)):
            weight, code = weights[member, row], codes[row]
            for column in range(values.shape[1]):
                sums[member, code, column] += weight * values[row, column]
    return sums


def group_sums(column: GroupColumn, weights: Array, matrix: Array | None = None) -> Array:
    """Members x groups: the column's products with members x rows of weights.

    With a `matrix` they are members x groups x its columns.
    """
    values = column.values[:, None] if matrix is None else column.values[:, None] * matrix
    arrays = map(np.ascontiguousarray, (weights, column.codes, values))
    sums = _sums(*arrays, column.size)
    return sums[..., 0] if matrix is None else sums


class Layout:
    """Where each varying coefficient's effects stand in theta, after the `dense` parameters.

    The `leading` coefficients are those of the grouping with the most effects.
    """

    def __init__(self, matrix: Array, n_base: int, columns: Sequence[GroupColumn]) -> None:
        self.matrix, self.n_base, self.columns = np.ascontiguousarray(matrix), n_base, columns
        self.dense, self.grams = n_base + matrix.shape[1], Grams(self.matrix)
        self.ends = self.dense + np.cumsum([0, *(column.size for column in columns)])
        self.spans = list(map(slice, self.ends[:-1], self.ends[1:]))
        alike = [
            [at for at, other in enumerate(columns) if np.array_equal(one.codes, other.codes)]
            for one in columns
        ]
        self.leading = max(alike, key=lambda own: sum(columns[at].size for at in own))
        self.others = [at for at in range(len(columns)) if at not in self.leading]
        places = np.arange(self.ends[-1])
        self.by_group = np.column_stack([places[self.spans[at]] for at in self.leading])
        self.rest = np.setdiff1d(places, self.by_group)

    @property
    def cells(self) -> int:
        """About how many numbers one member's Newton step holds."""
        return len(self.matrix) * self.n_base + int(self.ends[-1]) * len(self.rest)

    def eta(self, theta: Array) -> Array:
        """Members x rows."""
        eta = theta[:, self.n_base : self.dense] @ self.matrix.T
        for column, span in zip(self.columns, self.spans, strict=True):
            eta += column.times(theta[:, span])
        return eta

    def gradient(self, by_base: Array, by_row: Array) -> Array:
        sums = [group_sums(column, by_row) for column in self.columns]
        return np.hstack([by_base, by_row @ self.matrix, *sums])


@dataclass(frozen=True, eq=False)
class MixedObjective:
    """Each member's expected log-likelihood, less a ridge on the slopes and on the effects.

    `tilts` is the target of a canonical likelihood, and otherwise 0. The ridge has `precisions`,
    and draws theta toward `centres`. All three are members x parameters.
    """

    likelihood: Pointwise
    layout: Layout
    tilts: Array
    centres: Array
    precisions: Array

    def _by_row(self, eta: Array, base: Array, members: Array) -> tuple[Array, Array, Array]:
        with np.errstate(all="ignore"):  # a step that overflows is shortened
            return self.likelihood.row_score(eta, base, members)

    def score(self, theta: Array, members: Array) -> tuple[Array, Array]:
        """One row of theta may serve all the members."""
        base = theta[:, : self.layout.n_base]
        value, *parts = self._by_row(self.layout.eta(theta), base, members)
        tilts, distance = self.tilts[members], theta - self.centres[members]
        pull = self.precisions[members] * distance
        value = value + np.vecdot(tilts, theta) - np.vecdot(pull, distance) / 2
        return value, self.layout.gradient(*parts) + tilts - pull

    def information(self, theta: Array, members: Array) -> "Arrow":
        """By differences along each base parameter, which serve every family."""
        likelihood, size = self.likelihood, self.layout.n_base
        eta, base = self.layout.eta(theta), theta[:, :size]
        _, by_base, by_row = self._by_row(eta, base, members)
        own, cross = np.empty((len(eta), size, size)), np.empty((len(eta), size, eta.shape[1]))
        nudge = NUDGE * likelihood.unit**0.5
        for at, step in enumerate(nudge * np.eye(size)):
            moved = self._by_row(eta, base + step, members)
            own[:, at], cross[:, at] = (by_base - moved[1]) / nudge, (by_row - moved[2]) / nudge
        # Moving every row's eta is the same as moving the base along its shift.
        shift = likelihood.family.shift[:size, 0]
        # Far from its maximum the objective need not be concave in a dispersion.
        for at in np.flatnonzero(shift == 0).tolist():
            own[:, at, at] = np.abs(own[:, at, at]) + np.abs(by_base[:, at])
        weights = np.abs(shift @ cross)
        return Arrow(self.layout, own, cross, weights, self.precisions[members])


class Arrow:
    """Each member's information, factorised.

    `base` is the information among the base, `cross` that between the base and each row's eta, and
    `weights` that of each row's eta.
    """

    def __init__(
        self, layout: Layout, base: Array, cross: Array, weights: Array, precisions: Array
    ) -> None:
        self.layout, self.cross, self.weights = layout, cross, weights
        leading = [layout.columns[at] for at in layout.leading]
        values = np.column_stack([column.values for column in leading])
        blocks = np.stack([group_sums(column, weights, values) for column in leading], axis=2)
        blocks += precisions[:, layout.by_group, None] * np.eye(len(leading))
        self.within = inverse_cholesky(blocks.reshape(-1, *blocks.shape[2:])).reshape(blocks.shape)
        arms = np.stack([self._with_rest(column) for column in leading], axis=2)
        arms = np.einsum("mgab,mgbq->mgaq", self.within, arms)
        self.arms = arms.reshape(len(weights), -1, len(layout.rest))

        rest = np.zeros((len(weights), len(layout.rest), len(layout.rest)))
        size, dense = layout.n_base, layout.dense
        rest[:, :size, :size], rest[:, size:dense, :size] = base, (cross @ layout.matrix).mT
        rest[:, size:dense, size:dense] = layout.grams(weights)
        if layout.others:
            rest[:, dense:] = np.hstack(
                [self._with_rest(layout.columns[at]) for at in layout.others]
            )
        diagonal = np.arange(len(layout.rest))
        rest[:, diagonal, diagonal] += precisions[:, layout.rest]
        # Only the lower triangle is read.
        self.between = inverse_cholesky(rest - self.arms.mT @ self.arms)

    def _with_rest(self, column: GroupColumn) -> Array:
        """Members x groups x the parameters that are not eliminated."""
        layout, count = self.layout, len(self.weights)
        by_base = group_sums(column, self.cross.reshape(-1, self.cross.shape[2]))
        parts = [by_base.reshape(count, layout.n_base, -1).mT]
        parts.append(group_sums(column, self.weights, layout.matrix))
        for other in (layout.columns[at] for at in layout.others):
            codes, size = column.codes * other.size + other.codes, column.size * other.size
            pairs = GroupColumn(codes, column.values * other.values, size)
            parts.append(group_sums(pairs, self.weights).reshape(count, column.size, other.size))
        return np.concatenate(parts, axis=2)

    def standardised(self, gradients: Array) -> Array:
        """Members x parameters x vectors, in coordinates in which the information is 1."""
        own = np.einsum("mgab,mgbv->mgav", self.within, gradients[:, self.layout.by_group])
        own = own.reshape(len(own), -1, gradients.shape[2])
        rest = self.between @ (gradients[:, self.layout.rest] - self.arms.mT @ own)
        return np.concatenate([own, rest], axis=1)

    def solve(self, gradients: Array) -> Array:
        """Members x parameters x vectors: the Newton step for each gradient."""
        own, rest = np.split(self.standardised(gradients), [self.arms.shape[1]], axis=1)
        steps = np.empty(gradients.shape)
        steps[:, self.layout.rest] = rest = self.between.mT @ rest
        own = (own - self.arms @ rest).reshape(*self.within.shape[:3], -1)
        steps[:, self.layout.by_group] = np.einsum("mgba,mgbv->mgav", self.within, own)
        return steps

    def step(self, gradient: Array) -> tuple[Array, Array]:
        """Each member's Newton step, and its squared length."""
        step = self.solve(gradient[..., None])[..., 0]
        return step, np.vecdot(step, gradient)


def maximise_mixed(
    objective: MixedObjective, theta: Array, members: Array, tolerance: float
) -> tuple[Array, Array] | None:
    """Each member's maximum and its value, or None if one is not found. See `maximise`."""
    unit = objective.likelihood.unit
    value, gradient = objective.score(theta, members)
    information = objective.information(theta, members)
    step, decrement = information.step(gradient)
    for _ in range(MOST_STEPS):
        if (decrement < tolerance * unit).all():
            return theta + step, value + decrement / 2
        floor = value - 1e-12 * (np.abs(value) + unit)
        for _ in range(MOST_SHORTENINGS):
            value, gradient = objective.score(theta + step, members)
            if (value >= floor).all():
                break
            step[~(value >= floor)] /= 4
        else:
            return None
        theta, expected = theta + step, np.maximum(FAST_PROGRESS * decrement, tolerance * unit)
        step, decrement = information.step(gradient)
        if (decrement > expected).any():
            information = objective.information(theta, members)
            step, decrement = information.step(gradient)
    return None
