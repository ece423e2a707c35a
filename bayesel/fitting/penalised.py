"""The LASSO and group LASSO path: Newton's quadratic model, solved by coordinate descent."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesel.families import Likelihood
from bayesel.fitting.linalg import estimable
from bayesel.fitting.newton import maximise
from bayesel.runtime import Array

MOST_STEPS = 300
STALE = 0.15  # an information matrix is renewed once a step leaves this share of the breach
INNER_ACCURACY = 1e-2  # of the breach, to which a quadratic model is solved
OVERSHOOT = 1.3  # of each update, which spares sweeps among correlated columns; under 2 is safe
LOOKAHEAD = 40  # columns, or half as many again, taken into the working set before their time


@dataclass(frozen=True, eq=False)
class Penalty:
    """lambda times the sum over groups of weight x the Euclidean norm of the group's parameters.

    A group is a run of parameters that begins at one of `starts`. `weights` is members x groups.
    """

    starts: Array
    weights: Array

    def norms(self, values: Array) -> Array:
        if len(self.starts) == values.shape[1]:
            return np.abs(values)
        return np.sqrt(np.add.reduceat(values**2, self.starts, axis=1))

    def group_of(self, size: int) -> Array:
        return np.searchsorted(self.starts, np.arange(size), side="right") - 1


@njit(cache=True, fastmath={"reassoc", "contract"})
def _descend(information, gradient, start, edges, limits, tolerance):  # type: ignore[no-untyped-def]
    """Maximise each member's penalised quadratic model."""
    theta, size, groups = start.copy(), start.shape[1], len(edges) - 1
    proposal, scales, reciprocals = np.empty(size), np.empty(groups), np.empty(groups)
    for member in range(len(theta)):
        curvature, current, slope = information[member], theta[member], gradient[member].copy()
        # A bound on each group's largest eigenvalue makes its update an ascent step.
        for group in range(groups):
            scales[group] = 0
            for row in range(edges[group], edges[group + 1]):
                total = 0.0
                for column in range(edges[group], edges[group + 1]):
                    total += abs(curvature[row, column])
                scales[group] = max(scales[group], total / OVERSHOOT)
            reciprocals[group] = 1 / max(scales[group], 1e-12)
        for _ in range(2000):
            largest = 0.0
            for group in range(groups):
                scale, limit = scales[group], limits[member, group]
                first, end = np.uintp(edges[group]), np.uintp(edges[group + 1])
                if scale < 1e-12:
                    continue
                if end - first == 1:  # each update waits for the last, so a root would be costly
                    pull = scale * current[first] + slope[first]
                    proposal[first] = pull - max(min(pull, limit), -limit)
                else:
                    norm = 0.0
                    for index in range(first, end):
                        proposal[index] = scale * current[index] + slope[index]
                        norm += proposal[index] ** 2
                    shrink = 1 - limit / np.sqrt(norm) if norm > limit**2 else 0.0
                    for index in range(first, end):
                        proposal[index] *= shrink
                for index in range(first, end):
                    new = proposal[index] * reciprocals[group]
                    change = new - current[index]
                    if change != 0:
                        current[index], largest = new, max(largest, abs(change) * scale)
                        for other in range(size):
                            slope[other] -= change * curvature[index, other]
            if largest < tolerance[member]:
                break
    return theta


@njit(cache=True)
def _breaches(theta, gradient, starts, limits):  # type: ignore[no-untyped-def]
    """How far the optimality conditions fail: the worst by member, and the worst by group."""
    by_member, by_group = np.zeros(len(theta)), np.full(len(starts), -np.inf)
    for member in range(len(theta)):
        for group, first in enumerate(starts):
            end = starts[group + 1] if group + 1 < len(starts) else theta.shape[1]
            size = residual = 0.0
            for index in range(first, end):
                size += theta[member, index] ** 2
            pull = limits[member, group] / np.sqrt(size) if size else 0.0
            for index in range(first, end):
                residual += (gradient[member, index] - pull * theta[member, index]) ** 2
            breach = np.sqrt(residual) - (0.0 if size else limits[member, group])
            by_member[member] = np.maximum(by_member[member], breach)
            by_group[group] = max(by_group[group], breach)
    return by_member, by_group


class PenalisedPath:
    """The penalised fits of every member of a likelihood, for falling values of lambda."""

    def __init__(self, likelihood: Likelihood, penalty: Penalty) -> None:
        self.likelihood, self.penalty = likelihood, penalty
        self.theta = likelihood.start()
        self.group = penalty.group_of(self.theta.shape[1])
        self.penalised = penalty.weights[0] > 0
        self.working = ~self.penalised
        self._focus()
        if self.parameters.size:
            start = self.theta[:, self.parameters]
            free = estimable(self.focused.information(start))
            self.theta[:, self.parameters] = maximise(self.focused, start, free=free).theta
        self.value, self.gradient = likelihood.score(self.theta)
        self.information: Array | None = None

    def largest_lambda(self) -> float:
        """Before any step: the least lambda at which member 0 holds no penalised term."""
        pull = self.penalty.norms(self.gradient)[0, self.penalised]
        return float((pull / self.penalty.weights[0, self.penalised]).max(initial=0))

    def follow(self, lambdas: Iterable[float], tolerance: float) -> Iterator[tuple[Array, Array]]:
        """Theta and the unpenalised objective at each lambda, until one fails to converge.

        `tolerance` limits the breach of the optimality conditions, in units of the gradient.
        """
        for strength in lambdas:
            if not self._solve(strength * self.penalty.weights, tolerance):
                return
            yield self.theta, self.value

    def _focus(self) -> None:
        """Restrict the information to the working set, widened to whole columns and groups."""
        base, width = self.likelihood.n_base, self.likelihood.family.width
        columns = np.unique(np.flatnonzero(self.working[self.group[base:]]) // width)
        self.parameters = self.likelihood.parameters(columns)
        self.working[self.group[self.parameters]] = True
        self.focused = self.likelihood.restricted(columns)
        starts = np.searchsorted(self.parameters, self.penalty.starts[self.working])
        self.edges = np.append(starts, len(self.parameters))
        self.information = None

    def _solve(self, limits: Array, tolerance: float) -> bool:
        previous = np.inf
        for _ in range(MOST_STEPS):
            by_member, by_group = _breaches(self.theta, self.gradient, self.penalty.starts, limits)
            worst = by_member.max()
            if worst < tolerance:
                return True
            outside = np.where(self.working, -np.inf, by_group)
            if breached := np.count_nonzero(outside >= tolerance):
                wanted = min(int(breached), 200) + max(LOOKAHEAD, int(self.working.sum()) // 2)
                self.working[np.argsort(-outside, kind="stable")[:wanted]] = True
                self._focus()
            if self.information is None or worst > STALE * previous:
                self.information = self.focused.curvature(self.theta[:, self.parameters])
            previous, target = worst, self.theta.copy()
            target[:, self.parameters] = _descend(
                self.information,
                self.gradient.take(self.parameters, axis=1),
                self.theta.take(self.parameters, axis=1),
                self.edges,
                limits.compress(self.working, axis=1),
                np.maximum(by_member * INNER_ACCURACY, tolerance / 4),
            )
            self._move_toward(target, limits)
        return False

    def _move_toward(self, target: Array, limits: Array) -> None:
        before = self.value - np.vecdot(limits, self.penalty.norms(self.theta))
        floor = before - 1e-12 * (np.abs(before) + self.likelihood.unit)
        for _ in range(40):
            value, gradient = self.likelihood.score(target)
            worse = ~(value - np.vecdot(limits, self.penalty.norms(target)) >= floor)
            if not worse.any():
                self.theta, self.value, self.gradient = target, value, gradient
                return
            target[worse] = (target[worse] + self.theta[worse]) / 2


def lasso_penalty(likelihood: Likelihood, column_weights: Array) -> Penalty:
    """An L1 penalty from members x columns of weights. The base is never penalised."""
    weights = np.repeat(np.atleast_2d(column_weights), likelihood.family.width, axis=1)
    weights = np.pad(weights, ((0, 0), (likelihood.n_base, 0)))
    return Penalty(np.arange(weights.shape[1]), weights)
